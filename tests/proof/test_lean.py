"""`--proof lean`: what it prints and refuses, and what Lean says of it."""

import json
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

import ctlyap
from ctlyap.proof.lean.theorem import shared

needs_lean = pytest.mark.skipif(shutil.which("lean") is None, reason="lean is not on the PATH")

STANDARD_AXIOMS = {"propext", "Classical.choice", "Quot.sound"}

# Projected gradient descent with step 1/4 on 3x²/2 over [1, ∞), from x[0] = 64.
REAL_RUN = """
instance : OrderedField Rat := {}
instance line : InnerProductSpace Rat Rat where
  smul t u := t * u
  inner u v := u * v
  inner_comm := by grind
  inner_add := by grind
  inner_smul := by grind
  inner_nonneg u := by have := Lean.Grind.OrderedRing.sq_nonneg (a := u); grind
  inner_definite u := by simp [Rat.mul_eq_zero]

theorem same (c : Rat) : (ofRat c : Rat) = c := (Rat.mkRat_eq_div ..).symm.trans (Rat.mkRat_self c)
theorem product (u v : Rat) : ⟪u, v⟫ = u * v := rfl
theorem scaled (t u : Rat) : smul t u = t * u := rfl
theorem number (c a : Rat) : @Multiples.times Rat instMultiples c a = c * a :=
  congrArg (· * a) (same c)
theorem vector (c a : Rat) : @Multiples.times Rat instMultiples_1 c a = c * a := number c a

def run : Nat → Rat
  | 0 => 64
  | n + 1 => max 1 (run n - 1 / 4 * (3 * run n))

example := Method.geometric_rate (K := Rat) (E := Rat)
  (f := fun x => 3 * x * x / 2) (grad_f := fun x => 3 * x)
  (f_convex := fun p q => by
    have := line.inner_nonneg (q - p); simp only [number, product] at *; grind)
  (f_smooth := fun p q => by
    have := line.inner_nonneg (q - p); simp only [number, product] at *; grind)
  (g := fun _ => 0) (dom_g := (1 ≤ ·))
  (g_convex := fun p q t hp hq low high => by
    have := Rat.mul_nonneg low (show 0 ≤ q - 1 by grind)
    have := Rat.mul_nonneg (show 0 ≤ 1 - t by grind) (show 0 ≤ p - 1 by grind)
    simp only [number, product, scaled]; grind)
  (prox_g := fun _ v => max 1 v)
  (prox_g_minimises := fun _ v _ => ⟨by grind, fun p inside => by
    have := line.inner_nonneg (p - max 1 v)
    have := Rat.mul_nonneg (show 0 ≤ p - 1 by grind) (show 0 ≤ max 1 v - v by grind)
    by_cases h : 1 ≤ v <;> simp only [number, product, Rat.max_def, h, if_true, if_false] at * <;>
      grind⟩)
  (x_star := 1) (sub_g_star := -3)
  (g_at_solution := ⟨by grind, fun q inside => by simp only [product]; grind⟩)
  (optimal := by decide +kernel)
  (x := fun k => run k.toNat)
  (equation_1 := fun k sign => by
    rw [show (k + 1).toNat = k.toNat + 1 by omega, vector,
      show Method.gamma = 1 / 4 by decide +kernel]
    rfl)
  (V := _) (V_def := fun _ => rfl)
"""


def lean_of(model, **keywords):
    return ctlyap.lean_proof(ctlyap.best_rate(model, **keywords).certificate)


def own_part(text, namespace):
    """What follows the shared lemmas, in another namespace."""
    return text[text.index("/-! # Part 3") :].replace("Method", namespace) + "\n"


def messages(text, folder):
    """What Lean says of a file: for each message its severity, its line and its text."""
    (folder / "Proof.lean").write_text(text, encoding="utf-8")
    call = ["lean", "--json", "Proof.lean"]
    done = subprocess.run(call, cwd=folder, capture_output=True, encoding="utf-8", check=False)
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert found, done.stderr
    return [(each["severity"], each["pos"]["line"], each["data"]) for each in found]


def require_proved(found, text):
    """Lean has nothing to say but that each theorem rests on its standard axioms."""
    assert [severity for severity, _, _ in found] == ["information"] * text.count("#print"), found
    for _, _, said in found:
        assert set(re.findall(r"[\w.]+", said.partition("axioms:")[2])) <= STANDARD_AXIOMS


@needs_lean
def test_lean_accepts_a_proof_and_a_real_run_but_no_better_rate(cli, tmp_path):
    answer = cli("rate", "proximal-gradient", "--mu", 1, "--L", 4, "--proof", "lean")
    assert (answer.code, answer.err) == (0, "")
    true = answer.out + REAL_RUN + own_part(lean_of("admm", mu=1, L=10), "Admm")
    better = own_part(answer.out, "Better").replace(
        "rate : Rat := 0.75\n", "rate : Rat := 0.7499\n"
    )
    assert "0.7499" in better

    found = messages(true + better, tmp_path)
    length = true.count("\n")
    require_proved([each for each in found if each[1] <= length], true)
    later = [(severity, said) for severity, line, said in found if line > length]
    assert any(severity == "error" and "decide" in said for severity, said in later)
    assert "sorryAx" in later[-1][1]


@needs_lean
def test_lean_accepts_each_kind_of_method(tmp_path):
    awkward = "at[k+1] = at[k] - fun*grad(E, at[k])  # -/ #eval 1"
    proofs = [
        lean_of("triple-momentum", mu=1, L=4),
        lean_of("line-search", mu=0.3, L=1.7),
        lean_of(awkward, mu=2e-3, L=3.7e-2, params={"fun": "cycle(1/L, 1.5/L)"}),
    ]
    assert "(W : Int → K)" in proofs[0]
    text = shared({"smooth", "search", "cycle", "stages", "rest"}) + "".join(
        own_part(each, f"M{i}") for i, each in enumerate(proofs)
    )
    require_proved(messages(text, tmp_path), text)


def test_the_statement_has_the_users_own_equations(cli):
    model = "v[k+1] = b*v[k] + grad(x[k]); x[k+1] = x[k] - v[k+1]/L"
    answer = cli("rate", model, "--mu", 1, "--L", 5, "--set", "b=0.1", "--proof", "lean")
    statement = answer.out[answer.out.index("theorem geometric_rate") :]
    assert "∀ k : Int, 0 ≤ k → v (k + 1) = b • v k + grad_f (x k))" in statement
    assert "∀ k : Int, 0 ≤ k → x (k + 1) = x k - (1 / L) • v (k + 1))" in statement
    assert "def b : Rat := 0.1\n" in answer.out
    assert answer.out.splitlines()[-1].startswith("#print axioms")
    assert not re.search(r"sorry|native_decide|\baxiom\b|\bimport\b", answer.out)


def test_check_and_verify_print_it_too(cli):
    question = ["gradient-descent", "--mu", 1, "--L", 10, "--proof", "lean"]
    found = cli("rate", *question, "--certificate", "proof.json")
    assert cli("check", "proof.json", "--proof", "lean").out == found.out
    assert cli("rate", *question, "--json").json["proof"] + "\n" == found.out
    given = cli("verify", *question, "--lyapunov", "f(x[k])", "--rate", "0.95")
    assert "def rate : Rat := 0.95\n" in given.out
    assert "V k = f (x k) - f x_star)" in given.out


@pytest.mark.parametrize(
    ("question", "reason"),
    [
        (["gradient-flow", "--mu", 1], "the model is a flow"),
        (["gradient-descent", "--L", 1], "the rate is not geometric"),
        (["gradient-descent", "--L", 1, "--steps", 2], "a bound after N steps"),
        (["gradient-descent", "--mu", "mu", "--L", "L"], "a range of parameters"),
        (["forward", "--mu", 1, "--L", 2], "B is an operator"),
        (["gradient-descent", "--class", "smooth(4)&pl(1)"], "f is in"),
    ],
)
def test_other_proofs_are_refused(cli, question, reason):
    answer = cli("rate", *question, "--proof", "lean")
    assert (answer.code, answer.out) == (2, "")
    assert reason in answer.err
    assert "cover a method's geometric rate" in answer.err


def test_a_long_cycle_says_why_it_has_no_bound_from_rest():
    steps = "cycle(0.1, 0.11, 0.12, 0.13, 0.14, 0.15, 0.16, 0.17)"
    text = lean_of("gradient-descent", mu=1, L=10, params={"alpha": steps})
    assert "theorem geometric_rate" in text
    assert "theorem from_rest" not in text
    assert "No bound from rest is stated" in text


def test_without_a_proof_nothing_is_printed(cli):
    question = ["gradient-descent", "--mu", 1, "--L", 10, "--set", "alpha=1"]
    answer = cli("rate", *question, "--proof", "lean")
    assert (answer.code, answer.out) == (1, "")
    assert answer.err.startswith("none")


def test_a_false_certificate_is_refused():
    certificate = ctlyap.best_rate("gradient-descent", mu=1, L=10).certificate
    with pytest.raises(ctlyap.ModelError, match="proves nothing"):
        ctlyap.lean_proof(replace(certificate, decay=certificate.decay / 2))
