name: hello-python
runtime:
  name: python
  options:
    virtualenv: venv
