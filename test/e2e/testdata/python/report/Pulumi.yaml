name: report
runtime:
  name: python
  options:
    virtualenv: .venv
