/-! ## From one step to all -/

/-- Write each index as k + i, with a numeral i. -/
macro "reindex" "[" more:Lean.Parser.Tactic.simpLemma,* "]" place:(Lean.Parser.Tactic.location)? :
    tactic => `(tactic| simp -failIfUnchanged only
      [Int.sub_eq_add_neg, Int.add_assoc, Int.reduceAdd, Int.reduceNeg, $more,*] $[$place]?)

theorem times_le {c : Rat} {a b : K} (sign : 0 ≤ c) (h : a ≤ b) : c • a ≤ c • b :=
  OrderedRing.mul_le_mul_of_nonneg_left h (ofRat_nonneg sign)

theorem times_times (c d : Rat) (a : K) : c • d • a = (c * d) • a := by expand; grind only

/-- V(first + N·n) ≤ ρ^(2·N·n)·V(first), where each cycle has N steps. -/
theorem contracts {V : Int → K} {ρ : Rat} {N : Nat} {first next : Int} (sign : 0 ≤ ρ)
    (later : next = first + N)
    (step : ∀ k : Int, 0 ≤ k → k % N = 0 → V (k + next) ≤ ρ ^ (2 * N) • V (k + first)) (n : Nat) :
    V (N * n + first) ≤ ρ ^ (2 * N * n) • V first := by
  induction n with
  | zero => simp [times_eq, ofRat_one, Semiring.one_mul]
  | succ n ih =>
    have := Std.le_trans (step (N * n) (by norm_cast; omega) (by simp)) (times_le (Rat.pow_nonneg sign) ih)
    rwa [times_times, ← Semiring.pow_add, show 2 * N + 2 * N * n = 2 * N * (n + 1) by grind,
      show N * n + next = N * (n + 1 : Nat) + first by grind] at this

/-- If V falls and bounds the measure M, then M falls. -/
theorem geometric (M V : Int → K) (C ρ : Rat) (N : Nat) (since first next : Int)
    (signs : 0 ≤ C ∧ 0 ≤ ρ ∧ next = first + N)
    (bound : ∀ k : Int, 0 ≤ k → k % N = 0 → M (k + since) ≤ C • V (k + first))
    (step : ∀ k : Int, 0 ≤ k → k % N = 0 → V (k + next) ≤ ρ ^ (2 * N) • V (k + first))
    (k e : Int) (h : since ≤ k ∧ (k - since) % N = 0 ∧ e = 2 * (k - since)) :
    M k ≤ (C * ρ ^ e) • V first := by
  obtain ⟨n, steps⟩ : N ∣ (k - since).toNat := by
    rw [← Int.natCast_dvd_natCast, Int.toNat_of_nonneg (by omega)]
    exact Int.dvd_of_emod_eq_zero h.2.1
  have := Std.le_trans (bound (N * n) (by omega) (by simp))
    (times_le signs.1 (contracts signs.2.1 signs.2.2 step n))
  rwa [times_times, ← Rat.zpow_natCast, show ((2 * N * n : Nat) : Int) = e by grind,
    show N * n + since = k by grind] at this

-- § stages
theorem le_max (a b : K) : a ≤ max a b ∧ b ≤ max a b := by
  simp only [max]; split <;> grind only

theorem le_times_max {M V W : K} {C : Rat} (sign : 0 ≤ C) (h : M ≤ C • W) : M ≤ C • max V W :=
  Std.le_trans h (times_le sign (le_max V W).2)

/-- The larger of V and W falls as V does. -/
theorem max_falls {V W V' W' : K} {θ σ : Rat} (signs : 0 ≤ σ ∧ σ ≤ θ)
    (first : V' ≤ θ • V) (second : W' ≤ σ • W + (θ - σ) • V) : max V' W' ≤ θ • max V W := by
  have all := times_le (c := θ) (by grind only) (le_max V W).1
  have part := times_le (c := θ - σ) (by grind only) (le_max V W).1
  have rest := times_le signs.1 (le_max V W).2
  generalize max V W = larger at *
  simp only [max]; expand at first second all part rest ⊢; split <;> grind only

-- § cycle
theorem cycle_shift {values : List Rat} {k : Int} (N : Int) (h : k % N = 0)
    (length : values.length = N) (i : Int) : cycle values (k + i) = cycle values i := by
  rw [cycle, cycle, length, Int.add_emod, h, Int.zero_add, Int.emod_emod]

