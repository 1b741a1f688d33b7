name: app
runtime:
  name: python
  options:
    virtualenv: venv
