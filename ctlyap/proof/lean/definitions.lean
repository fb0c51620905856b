set_option autoImplicit false
set_option linter.unusedVariables false
set_option linter.unusedSimpArgs false
set_option linter.unusedSectionVars false
set_option maxRecDepth 100000
set_option maxHeartbeats 0

/-! # Part 1: definitions -/

open Lean.Grind in
/-- An ordered field, such as the reals. The axioms are those of Lean's own library. -/
class OrderedField (K : Type) extends
  Field K, LE K, LT K, Std.IsLinearOrder K, Std.LawfulOrderLT K, OrderedRing K

/-- An inner-product space over K, of any dimension. The laws of a vector space follow. -/
class InnerProductSpace (K : outParam Type) [OrderedField K] (E : Type)
    extends Lean.Grind.AddCommGroup E where
  smul : K → E → E
  inner : E → E → K
  inner_comm : ∀ u v, inner u v = inner v u
  inner_add : ∀ u v w, inner (u + v) w = inner u w + inner v w
  inner_smul : ∀ t u v, inner (smul t u) v = t * inner u v
  inner_nonneg : ∀ u, 0 ≤ inner u u
  inner_definite : ∀ u, inner u u = 0 → u = 0

export InnerProductSpace (smul)
notation "⟪" u ", " v "⟫" => InnerProductSpace.inner u v
notation "‖" u "‖²" => InnerProductSpace.inner u u

variable {K E : Type} [OrderedField K] [InnerProductSpace K E]

attribute [local instance] Lean.Grind.Semiring.natCast Lean.Grind.Ring.intCast in
/-- A rational as a member of K. -/
def ofRat (c : Rat) : K := (c.num : K) / (c.den : K)

/-- `c • a` is the exact rational c times a number or a vector. So `0.1 • a` is a tenth of a. -/
class Multiples (M : Type) where
  times : Rat → M → M
instance : Multiples K := ⟨fun c a => ofRat c * a⟩
instance : Multiples E := ⟨fun c v => smul (ofRat c) v⟩
infixr:73 (priority := high) " • " => Multiples.times

-- § stages
open Classical in
noncomputable instance : Max K := ⟨fun a b => if a ≤ b then b else a⟩

-- § cycle
/-- A coefficient that runs through the list again and again, beginning at k = 0. -/
def cycle (values : List Rat) (k : Int) : Rat := values.getD (k % values.length).toNat 0

-- § nonsmooth
/-- g is μ-strongly convex on the convex set `dom`. Think of it as +∞ elsewhere: its values there
are never used. The indicator of a set is 0, with that set for `dom`. -/
def StronglyConvexOn (μ : Rat) (dom : E → Prop) (g : E → K) : Prop :=
  ∀ p q (t : K), dom p → dom q → 0 ≤ t → t ≤ 1 →
    dom (p + smul t (q - p)) ∧
    g (p + smul t (q - p)) ≤ (1 - t) * g p + t * g q - t * (1 - t) * (μ / 2) • ‖q - p‖²

/-- s is a subgradient of g at p. -/
def IsSubgradient (dom : E → Prop) (g : E → K) (p s : E) : Prop :=
  dom p ∧ ∀ q, dom q → g p + ⟪s, q - p⟫ ≤ g q

-- § prox
/-- `prox γ v` minimises γ·g(p) + ‖p - v‖²/2 over the points p of `dom`. -/
def IsProx (dom : E → Prop) (g : E → K) (prox : Rat → E → E) : Prop :=
  ∀ γ v, 0 < γ → dom (prox γ v) ∧ ∀ p, dom p →
    γ • g (prox γ v) + (1 / 2) • ‖prox γ v - v‖² ≤ γ • g p + (1 / 2) • ‖p - v‖²

-- § search
/-- The points of start + span(directions). -/
inductive InSpan (start : E) (directions : List E) : E → Prop
  | start : InSpan start directions start
  | move {p d : E} (t : K) :
    InSpan start directions p → d ∈ directions → InSpan start directions (p + smul t d)

/-- `search start directions` minimises f over start + span(directions). -/
def IsSearch (f : E → K) (search : E → List E → E) : Prop :=
  ∀ start directions, InSpan start directions (search start directions) ∧
    ∀ p, InSpan start directions p → f (search start directions) ≤ f p

