site_name: ctlyap
site_description: Lyapunov functions and exactly proved rates for optimisation flows and methods
strict: true
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Tutorial: index.md
  - Analysing a model:
      - equations.md
      - methods.md
      - constants.md
      - powers.md
      - steps.md
      - flows.md
      - formulas.md
      - derivation.md
      - verify.md
      - proofs.md
      - slow-members.md
      - checking.md
      - lean.md
      - sweeps.md
      - mathematics.md
      - adding-a-class.md
      - paper.md
      - pepit.md
  - Solving SDPs:
      - backend.md
      - verdicts.md
      - engines.md
      - adding-an-engine.md
  - Reference:
      - api.md
      - formats.md
      - limits.md
      - speed.md
      - architecture.md
