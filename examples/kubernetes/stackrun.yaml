version: 1

stacks:
  - stack: dev
    config:
      greeting: Hello
    env:
      CLUSTER: main
    hooks:
      # The file names no role, so each run reaches the cluster as its own task role.
      afterInstall:
        - aws eks update-kubeconfig --name "$CLUSTER" --kubeconfig "$PWD/kubeconfig"
        - echo "KUBECONFIG=$PWD/kubeconfig" >> "$STACKRUN_ENV"
