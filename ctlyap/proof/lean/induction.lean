/-! ## From one step to all -/

/-- Write each index as k + i, with a numeral i. -/
macro "reindex" "[" more:Lean.Parser.Tactic.simpLemma,* "]" place:(Lean.Parser.Tactic.location)? :
    tactic => `(tactic| simp -failIfUnchanged only
      [Int.sub_eq_add_neg, Int.add_assoc, Int.reduceAdd, Int.reduceNeg, $more,*] $[$place]?)

theorem times_le {c : Rat} {a b : K} (sign : 0 ≤ c) (h : a ≤ b) : c • a ≤ c • b :=
  OrderedRing.mul_le_mul_of_nonneg_left h (ofRat_nonneg sign)

theorem times_times (c d : Rat) (a : K) : c • d • a = (c * d) • a := by expand; grind only

theorem times_mono {c C : Rat} {a b : K} (sign : 0 ≤ b) (h : a ≤ c • b) (larger : c ≤ C) :
    a ≤ C • b := by
  have := times_le (c := C - c) (by grind only) sign
  expand at h this ⊢; grind only

theorem nonneg_of_times {c : Rat} {a : K} (h : 0 ≤ c • a) (positive : 0 < c) : 0 ≤ a :=
  (Field.IsOrdered.mul_le_mul_iff_of_pos_left (ofRat_pos positive)).1 (by rwa [Semiring.mul_zero])

/-- A bound on what is not negative stays true with a larger constant. -/
theorem rounded {c C : Rat} {a b : K} (sign : 0 ≤ a) (h : a ≤ c • b) (larger : 0 < c ∧ c ≤ C) :
    a ≤ C • b := times_mono (nonneg_of_times (Std.le_trans sign h) larger.1) h larger.2

/-- If V falls in each cycle of N steps from step b on, and bounds M, then M falls. -/
theorem geometric (M V : Int → K) (C ρ : Rat) (N : Nat) (b since first next : Int)
    (signs : 0 ≤ C ∧ 0 ≤ ρ ∧ next = first + N ∧ b % N = 0)
    (bound : ∀ k : Int, b ≤ k → k % N = 0 → M (k + since) ≤ C • V (k + first))
    (step : ∀ k : Int, b ≤ k → k % N = 0 → V (k + next) ≤ ρ ^ (2 * N) • V (k + first))
    (k e : Int) (h : b + since ≤ k ∧ (k - (b + since)) % N = 0 ∧ e = 2 * (k - (b + since))) :
    M k ≤ (C * ρ ^ e) • V (b + first) := by
  obtain ⟨hC, hρ, later, phase⟩ := signs
  have after (n : Nat) : b ≤ b + N * n := Int.le_add_of_nonneg_right (by norm_cast; omega)
  have falls (n : Nat) : V (b + N * n + first) ≤ ρ ^ (2 * N * n) • V (b + first) := by
    induction n with
    | zero => simp [times_eq, ofRat_one, Semiring.one_mul]
    | succ n ih =>
      have := Std.le_trans (step _ (after n) (by simpa)) (times_le (Rat.pow_nonneg hρ) ih)
      rwa [times_times, ← Semiring.pow_add, show 2 * N + 2 * N * n = 2 * N * (n + 1) by grind only,
        show b + N * n + next = b + N * (n + 1 : Nat) + first by grind only] at this
  obtain ⟨n, steps⟩ : N ∣ (k - (b + since)).toNat := by
    rw [← Int.natCast_dvd_natCast, Int.toNat_of_nonneg (by omega)]
    exact Int.dvd_of_emod_eq_zero h.2.1
  have := Std.le_trans (bound _ (after n) (by simpa)) (times_le hC (falls n))
  have whole : k - (b + since) = N * n := by rw [← Int.natCast_mul]; omega
  rwa [times_times, ← Rat.zpow_natCast, Nat.mul_assoc, Int.natCast_mul, Int.natCast_mul, ← whole,
    show ((2 : Nat) : Int) * (k - (b + since)) = e by omega,
    show b + (k - (b + since)) + since = k by omega] at this

-- § rest
/-- A bound by V from iterate n on, where V is bounded by the initial quantity I. -/
theorem by_initial {M V I : K} {c B C ρ : Rat} {k : Int} (n : Int) (sign : 0 ≤ I)
    (start : V ≤ B • I) (h : M ≤ (c * ρ ^ (2 * (k - n))) • V)
    (signs : 0 ≤ c ∧ 0 < ρ ∧ c * B ≤ C * ρ ^ (2 * n)) : M ≤ (C * ρ ^ (2 * k)) • I := by
  have positive := Rat.le_of_lt (Rat.zpow_pos (n := 2 * (k - n)) signs.2.1)
  have := Std.le_trans h (times_le (Rat.mul_nonneg signs.1 positive) start)
  refine times_mono sign (times_times (K := K) .. ▸ this) ?_
  have scaled := Rat.mul_le_mul_of_nonneg_left signs.2.2 positive
  rw [show 2 * k = 2 * (k - n) + 2 * n by omega, Rat.zpow_add (Rat.ne_of_gt signs.2.1)]
  generalize ρ ^ (2 * (k - n)) = p, ρ ^ (2 * n) = q at *
  grind only

-- § rest stages
theorem max_le {V W I : K} (first : V ≤ I) (second : W ≤ I) : max V W ≤ I := by
  simp only [max]; split <;> assumption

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

