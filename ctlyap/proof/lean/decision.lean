/-! # Part 2: lemmas

These are the same for every method. Lean checks them, and the statements use none of them, so a
reader may skip to part 3. -/

noncomputable section
namespace Lemmas
open Lean.Grind InnerProductSpace

/-! ## Rationals and inner products -/

theorem ofRat_add (a b : Rat) : (ofRat (a + b) : K) = ofRat a + ofRat b :=
  Field.NormNum.ofRat_add a b
theorem ofRat_sub (a b : Rat) : (ofRat (a - b) : K) = ofRat a - ofRat b :=
  Field.NormNum.ofRat_sub a b
theorem ofRat_mul (a b : Rat) : (ofRat (a * b) : K) = ofRat a * ofRat b :=
  Field.NormNum.ofRat_mul a b
theorem ofRat_div (a b : Rat) : (ofRat (a / b) : K) = ofRat a / ofRat b :=
  Field.NormNum.ofRat_div a b
theorem ofRat_neg (a : Rat) : (ofRat (-a) : K) = -ofRat a := Field.NormNum.ofRat_neg a
theorem ofRat_zero : (ofRat 0 : K) = 0 := (Field.NormNum.ofNat_eq 0).symm
theorem ofRat_one : (ofRat 1 : K) = 1 := (Field.NormNum.ofNat_eq 1).symm
theorem ofRat_two : (ofRat 2 : K) = 2 := (Field.NormNum.ofNat_eq 2).symm

theorem ofRat_pos {c : Rat} (h : 0 < c) : (0 : K) < ofRat c := by
  have top : 0 < c.num := by have := @Rat.num_nonneg c; have := @Rat.num_eq_zero c; grind
  rw [ofRat, Field.div_eq_mul_inv]
  exact OrderedRing.mul_pos (OrderedRing.pos_intCast_of_pos _ top)
    (Field.IsOrdered.inv_pos_iff.2 (OrderedRing.pos_natCast_of_pos _ c.den_pos))

theorem ofRat_nonneg {c : Rat} (h : 0 ≤ c) : (0 : K) ≤ ofRat c := by
  have := @ofRat_pos K _ c; have := @ofRat_zero K _; grind

theorem times_eq (c : Rat) (a : K) : c • a = ofRat c * a := rfl
theorem times_left (c : Rat) (u w : E) : ⟪c • u, w⟫ = ofRat c * ⟪u, w⟫ := inner_smul ..
theorem zero_left (w : E) : ⟪0, w⟫ = 0 := by
  have := inner_add 0 0 w; rw [AddCommMonoid.add_zero] at this; grind
theorem neg_left (u w : E) : ⟪-u, w⟫ = -⟪u, w⟫ := by
  have := inner_add (-u) u w; rw [AddCommGroup.neg_add_cancel, zero_left] at this; grind
theorem sub_left (u v w : E) : ⟪u - v, w⟫ = ⟪u, w⟫ - ⟪v, w⟫ := by
  rw [AddCommGroup.sub_eq_add_neg, inner_add, neg_left]; grind
theorem zero_right (w : E) : ⟪w, 0⟫ = 0 := by rw [inner_comm, zero_left]
theorem add_right (u v w : E) : ⟪w, u + v⟫ = ⟪w, u⟫ + ⟪w, v⟫ := by
  simp only [inner_comm w, inner_add]
theorem sub_right (u v w : E) : ⟪w, u - v⟫ = ⟪w, u⟫ - ⟪w, v⟫ := by
  simp only [inner_comm w, sub_left]
theorem smul_right (t : K) (u w : E) : ⟪w, smul t u⟫ = t * ⟪w, u⟫ := by
  simp only [inner_comm w, inner_smul]
theorem times_right (c : Rat) (u w : E) : ⟪w, c • u⟫ = ofRat c * ⟪w, u⟫ := smul_right ..

/-- Multiply out the inner products, and move the rationals into K. -/
local macro "expand" place:(Lean.Parser.Tactic.location)? : tactic => `(tactic|
  simp only [inner_add, sub_left, neg_left, zero_left, inner_smul, times_left, add_right,
    sub_right, zero_right, smul_right, times_right, times_eq, ofRat_add, ofRat_sub, ofRat_mul,
    ofRat_div, ofRat_neg, ofRat_zero, ofRat_one, ofRat_two] $[$place]?)

theorem eq_of_square {u v : E} (h : ‖u - v‖² ≤ 0) : u = v :=
  AddCommGroup.sub_eq_zero_iff.1 (inner_definite _ (by have := inner_nonneg (u - v); grind))

theorem ext {u v : E} (h : ∀ w, ⟪u, w⟫ = ⟪v, w⟫) : u = v :=
  eq_of_square (by rw [sub_left, h]; grind)

/-! ## Whether a quadratic form is nonnegative, given linear equations

A `Row` r stands for the vector Σ rᵢ·aᵢ. A `Table` T stands for Σ ⟪aᵢ, Σ Tᵢⱼ·aᵢ₊ⱼ⟫. -/

abbrev Row := List Rat
abbrev Table := List Row

def dot : Row → (Nat → K) → K
  | [], _ => 0
  | c :: r, a => ofRat c * a 0 + dot r fun i => a (i + 1)

def vector : Row → (Nat → E) → E
  | [], _ => 0
  | c :: r, a => c • a 0 + vector r fun i => a (i + 1)

def quadratic : Table → (Nat → E) → K
  | [], _ => 0
  | r :: T, a => ⟪vector r a, a 0⟫ + quadratic T fun i => a (i + 1)

def isZero (c : Rat) : Bool := match c.num with | .ofNat 0 => true | _ => false

theorem isZero_iff {c : Rat} : isZero c = true ↔ c = 0 := by
  rw [← Rat.num_eq_zero, isZero]; split <;> simp_all

/-! The two inner loops use recursors, which Lean's kernel runs faster than it does `match`. -/

/-- c·r + s. -/
def addRow (c : Rat) (r s : Row) : Row :=
  (isZero c).rec (r.rec (motive := fun _ => Row → Row) (fun s => s) (fun x _ next s =>
    s.rec ((isZero x).rec (c * x) x :: next []) fun y s _ =>
      (isZero x).rec ((isZero y).rec (c * x + y) (c * x)) y :: next s) s) s

/-- c·⟪r, s⟫ + T. -/
def addProduct (c : Rat) (r : Row) : Row → Table → Table :=
  r.rec (fun _ T => T) fun x r next s T => s.rec T fun y s _ =>
    T.rec (firstRow x y r s [] :: next s []) fun row T _ => firstRow x y r s row :: next s T
where
  firstRow (x y : Rat) (r s row : Row) : Row :=
    let row := (isZero y).rec (addRow (c * y) (0 :: r) row) row
    (isZero x).rec (addRow (c * x) (y :: s) row) row

/-- Remove the first vector a₀ by an equation that holds it, or else by completing its square. -/
def isNonneg : Nat → List Row → Table → Bool
  | 0, _, T => T.isEmpty
  | n + 1, equations, T =>
    let d := (T.headD []).headD 0
    let r := (T.headD []).tail
    match equations.find? fun e => !isZero (e.headD 0) with
    | some e =>
      let s := addRow (-1 / e.headD 0) e.tail []
      isNonneg n (equations.map fun e => addRow (e.headD 0) s e.tail)
        (addProduct 1 s (addRow d s r) T.tail)
    | none =>
      (bif isZero d then r.all isZero else decide (0 < d)) &&
        isNonneg n (equations.map List.tail) (addProduct (-1 / (2 * 2 * d)) r r T.tail)

theorem dot_addRow (c : Rat) (r s : Row) (a : Nat → K) :
    dot (addRow c r s) a = ofRat c * dot r a + dot s a := by
  have zero := @ofRat_zero K _
  have (x : Rat) : isZero x = true → x = 0 := isZero_iff.1
  unfold addRow
  cases hc : isZero c
  · induction r generalizing s a with
    | nil => simp only [dot]; grind only
    | cons x r ih =>
      simp only at ih
      cases s <;> simp only [dot, ih] <;> cases hx : isZero x <;> simp only [ofRat_mul]
      case cons.false y _ => cases hy : isZero y <;> simp only [ofRat_add, ofRat_mul] <;> grind
      all_goals grind
  · grind

theorem dot_zero {r : Row} (h : r.all isZero) (a : Nat → K) : dot r a = 0 := by
  have zero := @ofRat_zero K _
  induction r generalizing a <;> grind [dot, isZero_iff]

theorem inner_vector (r : Row) (a : Nat → E) (w : E) :
    ⟪vector r a, w⟫ = dot r fun i => ⟪a i, w⟫ := by
  induction r generalizing a <;> simp only [vector, dot, zero_left, inner_add, times_left, *]

theorem vector_addRow (c : Rat) (r s : Row) (a : Nat → E) :
    vector (addRow c r s) a = c • vector r a + vector s a :=
  ext fun w => by expand; simp only [inner_vector, dot_addRow]

theorem vector_split (r : Row) (a : Nat → E) :
    vector r a = r.headD 0 • a 0 + vector r.tail fun i => a (i + 1) := by
  cases r
  · exact ext fun w => by simp only [vector, List.headD, List.tail]; expand; grind
  · rfl

theorem quadratic_split (T : Table) (a : Nat → E) :
    quadratic T a = ⟪vector (T.headD []) a, a 0⟫ + quadratic T.tail fun i => a (i + 1) := by
  cases T
  · simp only [quadratic, vector, List.headD, List.tail]; expand; grind
  · rfl

theorem quadratic_addProduct (c : Rat) (r s : Row) (T : Table) (a : Nat → E) :
    quadratic (addProduct c r s T) a = ofRat c * ⟪vector r a, vector s a⟫ + quadratic T a := by
  induction r generalizing s T a with
  | nil => simp only [addProduct, vector]; expand; grind only
  | cons x r ih =>
    cases s with
    | nil => simp only [addProduct, vector]; expand; grind only
    | cons y s =>
      have : addProduct c (x :: r) (y :: s) T
          = addProduct.firstRow c x y r s (T.headD []) :: addProduct c r s T.tail := by
        cases T <;> rfl
      have skip (x : Rat) (r s : Row) :
          (isZero x).rec (addRow (c * x) r s) s = addRow (c * x) r s := by
        cases zero : isZero x
        · rfl
        · rw [isZero_iff.1 zero, Rat.mul_zero]; rfl
      rw [this, quadratic, ih, quadratic_split T a]
      have := inner_comm (a 0) (vector s fun i => a (i + 1))
      simp only [addProduct.firstRow, skip, vector_addRow, vector]; expand; grind only

theorem ofRat_ne_zero {c : Rat} (h : isZero c = false) : (ofRat c : K) ≠ 0 := by
  have := @ofRat_pos K _ c; have := @ofRat_pos K _ (-c); have := @ofRat_neg K _ c
  have := @isZero_iff c; grind

theorem isNonneg_sound {n : Nat} {equations : List Row} {T : Table} (a : Nat → E)
    (hold : ∀ e ∈ equations, vector e a = 0) (h : isNonneg n equations T) : 0 ≤ quadratic T a := by
  induction n generalizing equations T a with
  | zero => simp only [isNonneg, List.isEmpty_iff] at h; rw [h, quadratic]; grind
  | succ n ih =>
    rw [quadratic_split, vector_split]
    simp only [isNonneg] at h
    generalize (T.headD []).headD 0 = d, (T.headD []).tail = r at *
    replace hold := fun e member => vector_split e a ▸ hold e member
    generalize (fun i => a (i + 1)) = b at *
    have comm := inner_comm (a 0) (vector r b)
    split at h
    next e found =>
      have solved : vector (addRow (-1 / e.headD 0) e.tail []) b = a 0 := ext fun w => by
        have := ofRat_ne_zero (K := K) (c := e.headD 0) (by simpa using List.find?_some found)
        have := congrArg (⟪·, w⟫) (hold e (List.mem_of_find?_eq_some found))
        rw [vector_addRow, vector]; expand at this ⊢; grind
      have := ih b (List.forall_mem_map.2 fun e member => by
        rw [vector_addRow, solved, hold e member]) h
      rw [quadratic_addProduct, vector_addRow d, solved] at this
      expand at this ⊢; grind
    next absent =>
      rw [Bool.and_eq_true] at h
      have rest := ih b (List.forall_mem_map.2 fun e member => ext fun w => by
        have zero : isZero (e.headD 0) := by simpa using List.find?_eq_none.1 absent e member
        rw [← hold e member, isZero_iff.1 zero]; expand; grind) h.2
      rw [quadratic_addProduct] at rest
      have sign := h.1
      cases zero : isZero d <;> simp only [zero, cond, decide_eq_true_eq] at sign
      · have positive := ofRat_pos (K := K) sign
        have square := OrderedRing.mul_nonneg (Std.le_of_lt positive)
          (inner_nonneg (a 0 + (1 / (2 * d)) • vector r b))
        have : ⟪d • a 0 + vector r b, a 0⟫ = ofRat d * ‖a 0 + (1 / (2 * d)) • vector r b‖²
            + ofRat (-1 / (2 * 2 * d)) * ‖vector r b‖² := by
          have := ofRat_ne_zero (K := K) zero
          clear rest square positive; expand; grind
        grind only
      · rw [isZero_iff.1 zero] at rest ⊢
        rw [inner_add, inner_vector, dot_zero sign] at *
        expand at rest ⊢; grind

/-! ## The same for expressions -/

inductive Vec
  | zero | atom (i : Nat) | add (u v : Vec) | sub (u v : Vec) | neg (v : Vec)
  | times (c : Rat) (v : Vec)

inductive Form
  | zero | atom (i : Nat) | add (F G : Form) | sub (F G : Form) | neg (F : Form)
  | times (c : Rat) (F : Form) | inner (u v : Vec)

/-- What the atoms of an expression stand for. -/
structure Atoms (K E : Type) where
  vectors : List E
  values : List K

def Vec.eval (A : Atoms K E) : Vec → E
  | zero => 0
  | atom i => A.vectors.getD i 0
  | add u v => u.eval A + v.eval A
  | sub u v => u.eval A - v.eval A
  | neg v => -v.eval A
  | times c v => c • v.eval A

def Form.eval (A : Atoms K E) : Form → K
  | zero => 0
  | atom i => A.values.getD i 0
  | add F G => F.eval A + G.eval A
  | sub F G => F.eval A - G.eval A
  | neg F => -F.eval A
  | times c F => c • F.eval A
  | inner u v => ⟪u.eval A, v.eval A⟫

def unit : Nat → Row
  | 0 => [1]
  | i + 1 => 0 :: unit i

def Vec.addTo (c : Rat) (r : Row) : Vec → Row
  | zero => r
  | atom i => addRow c (unit i) r
  | add u v => v.addTo c (u.addTo c r)
  | sub u v => v.addTo (-c) (u.addTo c r)
  | neg v => v.addTo (-c) r
  | times d v => v.addTo (c * d) r

def Form.addValues (c : Rat) (r : Row) : Form → Row
  | zero | inner _ _ => r
  | atom i => addRow c (unit i) r
  | add F G => G.addValues c (F.addValues c r)
  | sub F G => G.addValues (-c) (F.addValues c r)
  | neg F => F.addValues (-c) r
  | times d F => F.addValues (c * d) r

def Form.addProducts (c : Rat) (T : Table) : Form → Table
  | zero | atom _ => T
  | inner u v => addProduct c (u.addTo 1 []) (v.addTo 1 []) T
  | add F G => G.addProducts c (F.addProducts c T)
  | sub F G => G.addProducts (-c) (F.addProducts c T)
  | neg F => F.addProducts (-c) T
  | times d F => F.addProducts (c * d) T

/-- The values cancel, and the rest is a sum of squares wherever these vectors are 0. -/
def Form.check (n : Nat) (zeros : List Vec) (F : Form) : Bool :=
  (F.addValues 1 []).all isZero && isNonneg n (zeros.map (Vec.addTo 1 [])) (F.addProducts 1 [])

theorem dot_unit (i : Nat) (a : Nat → K) : dot (unit i) a = a i := by
  induction i generalizing a <;> simp only [unit, dot, *] <;> expand <;> grind

theorem Vec.vector_eq (A : Atoms K E) (v : Vec) :
    vector (v.addTo 1 []) (A.vectors.getD · 0) = v.eval A := ext fun w => by
  have (c : Rat) (r : Row) : dot (v.addTo c r) (⟪A.vectors.getD · 0, w⟫)
      = ofRat c * ⟪v.eval A, w⟫ + dot r (⟪A.vectors.getD · 0, w⟫) := by
    induction v generalizing c r <;> simp only [addTo, eval, dot_addRow, dot_unit, *] <;>
      (try expand) <;> grind only
  rw [inner_vector, this, dot, ofRat_one]; grind only

theorem Form.eval_eq (A : Atoms K E) (F : Form) (c : Rat) (r : Row) (T : Table) :
    dot (F.addValues c r) (A.values.getD · 0) + quadratic (F.addProducts c T) (A.vectors.getD · 0)
    = ofRat c * F.eval A + (dot r (A.values.getD · 0) + quadratic T (A.vectors.getD · 0)) := by
  induction F generalizing c r T <;>
    simp only [addValues, addProducts, eval, dot_addRow, dot_unit, quadratic_addProduct,
      Vec.vector_eq, *] <;> (try expand) <;> grind only

structure Zeros (A : Atoms K E) (zeros : List Vec) : Prop where
  hold : ∀ v ∈ zeros, v.eval A = 0

structure Nonneg (A : Atoms K E) (F : Form) : Prop where
  holds : 0 ≤ F.eval A

variable {A : Atoms K E} {zeros : List Vec} {F G : Form}

theorem Zeros.nil : Zeros A [] := ⟨nofun⟩

theorem Zeros.and (rest : Zeros A zeros) (u v : Vec) (h : u.eval A = v.eval A) :
    Zeros A (u.sub v :: zeros) :=
  ⟨List.forall_mem_cons.2 ⟨AddCommGroup.sub_eq_zero_iff.2 h, rest.hold⟩⟩

theorem Zeros.only (all : Zeros A zeros) (places : List Nat) :
    Zeros A (places.filterMap (zeros[·]?)) :=
  ⟨fun v member => (List.mem_filterMap.1 member).elim fun _ h =>
    all.hold v (List.mem_of_getElem? h.2)⟩

theorem Nonneg.zero : Nonneg A .zero := ⟨Std.le_refl _⟩

theorem Nonneg.plus (rest : Nonneg A F) (c : Rat) (h : Nonneg A G) :
    Nonneg A (F.add (.times (max c 0) G)) := by
  have := OrderedRing.mul_nonneg (ofRat_nonneg (K := K) (c := max c 0) (by grind)) h.holds
  have := rest.holds
  constructor; simp only [Form.eval, times_eq]; grind only

theorem Nonneg.of_eq (F G : Form) (h : F.eval A = G.eval A) : Nonneg A (F.sub G) :=
  ⟨by rw [Form.eval, h]; grind only⟩

/-- left ≤ right, if their difference is the known form F plus squares. -/
theorem Zeros.le (hold : Zeros A zeros) (n : Nat) (left right : Form) (known : Nonneg A F)
    (h : ((right.sub left).sub F).check n zeros) : left.eval A ≤ right.eval A := by
  rw [Form.check, Bool.and_eq_true] at h
  have squares := isNonneg_sound (A.vectors.getD · 0)
    (List.forall_mem_map.2 fun v member => (v.vector_eq A).trans (hold.hold v member)) h.2
  have sum := ((right.sub left).sub F).eval_eq A 1 [] []
  have := known.holds
  simp only [dot_zero h.1, Form.eval, dot, quadratic, ofRat_one] at sum; grind only

theorem Zeros.eq (hold : Zeros A zeros) (n : Nat) (u v : Vec)
    (h : ((Form.zero.sub (.inner (u.sub v) (u.sub v))).sub .zero).check n zeros) :
    u.eval A = v.eval A := eq_of_square (hold.le n _ _ .zero h)

