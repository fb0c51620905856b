/-! ## What the classes imply -/

/-- A point, a gradient or a subgradient there, and the value there. -/
structure Site where
  (x g : Vec)
  f : Form

structure Site.On (A : Atoms K E) (f : E → K) (isOutput : E → E → Prop) (p : Site) : Prop where
  output : isOutput (p.x.eval A) (p.g.eval A)
  value : p.f.eval A = f (p.x.eval A)

/-- f(p) − f(q) − ⟪g(q), dx⟫ − μ‖dx‖²/2, where dx = p − q. -/
def gap (μ : Rat) (p q : Site) : Form :=
  ((p.f.sub q.f).sub (.inner q.g (p.x.sub q.x))).sub
    (.times (μ / 2) (.inner (p.x.sub q.x) (p.x.sub q.x)))

theorem nonpos_of_le_small {a b : K} (h : ∀ t : K, 0 < t → t ≤ 1 → a ≤ t * b) : a ≤ 0 := by
  refine Classical.byContradiction fun positive => ?_
  have large : a ≤ b := by have := h 1 (by grind) (by grind); grind
  have inverse : 0 < (2 * b)⁻¹ := Field.IsOrdered.inv_pos_iff.2 (by grind)
  have := h (a * (2 * b)⁻¹) (OrderedRing.mul_pos (by grind) inverse)
    (Std.le_of_lt ((Field.IsOrdered.mul_inv_lt_iff_lt_mul _ _ (by grind)).2 (by grind)))
  have : 2 * (a * (2 * b)⁻¹ * b) = a := by grind
  grind only

-- § smooth
structure Smooth (μ L : Rat) (f : E → K) (grad : E → E) : Prop where
  lower : ∀ p q, f p + ⟪grad p, q - p⟫ + (μ / 2) • ‖q - p‖² ≤ f q
  upper : ∀ p q, f q ≤ f p + ⟪grad p, q - p⟫ + (L / 2) • ‖q - p‖²

/-- Both bounds at the point p − t·e, where e = grad p − grad q − μ·(p − q). -/
theorem Smooth.between {μ L f} {grad : E → E} (h : Smooth μ L f grad) (p q : E) (t : Rat) :
    (t - (L - μ) * t * t / 2) • ‖grad p - grad q - μ • (p - q)‖²
      ≤ f p - f q - ⟪grad q, p - q⟫ - (μ / 2) • ‖p - q‖² := by
  generalize named : grad p - grad q - μ • (p - q) = e
  have lower := h.lower q (p - t • e)
  have upper := h.upper p (p - t • e)
  have square := congrArg (ofRat t * ⟪·, e⟫) named
  expand at lower upper square ⊢
  simp only [inner_comm e p, inner_comm e q, inner_comm q p] at *
  grind only

/-- The interpolation inequality of Taylor, Hendrickx and Glineur (2017). -/
theorem Smooth.interpolation {μ L f} {grad : E → E} (h : Smooth μ L f grad) {p q : Site}
    (hp : p.On A f (grad · = ·)) (hq : q.On A f (grad · = ·)) :
    Nonneg A ((gap μ p q).sub (.times (1 / (2 * (L - μ)))
      (.inner ((p.g.sub q.g).sub (.times μ (p.x.sub q.x)))
        ((p.g.sub q.g).sub (.times μ (p.x.sub q.x)))))) := by
  have := h.between (p.x.eval A) (q.x.eval A) (1 / (L - μ))
  rw [show 1 / (L - μ) - (L - μ) * (1 / (L - μ)) * (1 / (L - μ)) / 2 = 1 / (2 * (L - μ)) by grind]
    at this
  constructor; simp only [gap, Form.eval, Vec.eval, ← hp.1, ← hq.1, hp.2, hq.2]; grind only

-- § quadratic
/-- With μ = L the function is a quadratic. -/
theorem Smooth.linear {μ f} {grad : E → E} (h : Smooth μ μ f grad) (p q : E) :
    grad p - grad q = μ • (p - q) := eq_of_square <| by
  have between := h.between p q 1
  have := h.upper q p
  rw [show 1 - (μ - μ) * 1 * 1 / 2 = 1 by grind, times_eq 1, ofRat_one] at between
  grind only

-- § smooth prox
theorem Smooth.prox {μ L f prox} {grad : E → E} (h : Smooth μ L f grad)
    (minimal : IsProx (fun _ => True) f prox) (γ : Rat) (v : E) (positive : 0 < γ) :
    prox γ v + γ • grad (prox γ v) = v := eq_of_square <| by
  have least := (minimal γ v positive).2
  generalize prox γ v = p at *
  generalize named : p + γ • grad p - v = e
  refine nonpos_of_le_small (b := (ofRat γ * ofRat L + 1) / 2 * ‖e‖²) fun t small _ => ?_
  refine (Field.IsOrdered.mul_le_mul_iff_of_pos_left small).1 ?_
  have least := least (p - smul t e) trivial
  have upper := OrderedRing.mul_le_mul_of_nonneg_left (h.upper p (p - smul t e))
    (Std.le_of_lt (ofRat_pos positive))
  have square := congrArg (t * ⟪·, e⟫) named
  expand at least upper square
  simp only [inner_comm e p, inner_comm e v, inner_comm v p] at *
  grind only

-- § search
theorem Smooth.across {μ L f search} {grad : E → E} (h : Smooth μ L f grad)
    (minimal : IsSearch f search) (x : E) (ds : List E) (d : E) (member : d ∈ ds) :
    ⟪grad (search x ds), d⟫ = 0 := by
  obtain ⟨inside, least⟩ := minimal x ds
  generalize search x ds = p at *
  have (s : K) : -s * ⟪grad p, d⟫ ≤ 0 := by
    refine nonpos_of_le_small (b := ofRat L / 2 * s * s * ‖d‖²) fun t small _ => ?_
    refine (Field.IsOrdered.mul_le_mul_iff_of_pos_left small).1 ?_
    have := least _ (inside.move (t * s) member)
    have upper := h.upper p (p + smul (t * s) d)
    expand at upper; grind only
  have := And.intro (this 1) (this (-1)); grind only

theorem Smooth.along {μ L f search} {grad : E → E} (h : Smooth μ L f grad)
    (minimal : IsSearch f search) (x : E) (ds : List E) :
    ⟪grad (search x ds), search x ds - x⟫ = 0 := by
  have (p) (inside : InSpan x ds p) : ⟪grad (search x ds), p - x⟫ = 0 := by
    induction inside with
    | start => expand; grind only
    | move t _ member ih => have := h.across minimal x ds _ member; expand at ih ⊢; grind only
  exact this _ (minimal x ds).1

-- § nonsmooth
theorem Site.On.inside {dom} {g : E → K} {p : Site} (h : p.On A g (IsSubgradient dom g)) :
    p.On A g fun x _ => dom x := ⟨h.1.1, h.2⟩

theorem subgradients {μ dom} {g : E → K} (h : StronglyConvexOn μ dom g) {p q : Site}
    (hp : p.On A g fun x _ => dom x) (hq : q.On A g (IsSubgradient dom g)) :
    Nonneg A (gap μ p q) := by
  constructor; simp only [gap, Form.eval, Vec.eval, hp.2, hq.2]
  replace hp := hp.1
  replace hq := hq.1
  generalize p.x.eval A = x, q.x.eval A = y, q.g.eval A = s at *
  suffices g y + ⟪s, x - y⟫ + (μ / 2) • ‖x - y‖² - g x ≤ 0 by grind only
  refine nonpos_of_le_small (b := (μ / 2) • ‖x - y‖²) fun t small one => ?_
  refine (Field.IsOrdered.mul_le_mul_iff_of_pos_left small).1 ?_
  obtain ⟨inside, convex⟩ := h y x t hq.1 hp (Std.le_of_lt small) one
  have tangent := hq.2 _ inside
  clear hp hq h
  generalize x - y = d at *
  expand at tangent convex ⊢; grind only

-- § nonsmooth prox
theorem prox_subgradient {μ dom prox} {g : E → K} (h : StronglyConvexOn μ dom g)
    (minimal : IsProx dom g prox) (γ : Rat) (v : E) (signs : 0 < γ ∧ 0 ≤ μ) :
    IsSubgradient dom g (prox γ v) ((1 / γ) • (v - prox γ v)) := by
  obtain ⟨inside, least⟩ := minimal γ v signs.1
  generalize prox γ v = p at *
  refine ⟨inside, fun q other => ?_⟩
  have positive := ofRat_pos (K := K) signs.1
  refine (Field.IsOrdered.mul_le_mul_iff_of_pos_left positive).1 ?_
  have : ofRat γ * ⟪(1 / γ) • (v - p), q - p⟫ = ⟪v - p, q - p⟫ := by
    have : (ofRat γ : K) ≠ 0 := by grind only
    rw [times_left, ofRat_div, ofRat_one]; grind only
  suffices ofRat γ * (g p - g q) + ⟪v - p, q - p⟫ ≤ 0 by grind only
  clear this
  refine nonpos_of_le_small (b := ‖q - p‖² / 2) fun t small one => ?_
  refine (Field.IsOrdered.mul_le_mul_iff_of_pos_left small).1 ?_
  obtain ⟨between, convex⟩ := h p q t inside other (Std.le_of_lt small) one
  have least := least _ between
  generalize q - p = d at *
  have : 0 ≤ t * (1 - t) * (μ / 2) • ‖d‖² := OrderedRing.mul_nonneg
    (OrderedRing.mul_nonneg (Std.le_of_lt small) (by grind only))
    (OrderedRing.mul_nonneg (ofRat_nonneg (by grind only)) (inner_nonneg d))
  have weak : g (p + smul t d) ≤ (1 - t) * g p + t * g q := by grind only
  have scaled := OrderedRing.mul_le_mul_of_nonneg_left weak (Std.le_of_lt positive)
  clear this convex weak
  expand at least ⊢
  simp only [inner_comm d p, inner_comm d v, inner_comm v p] at *
  grind only

