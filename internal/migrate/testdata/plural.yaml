apiVersion: deployments.plural.sh/v1alpha1
kind: InfrastructureStack
metadata:
  name: cluster
  namespace: infra
spec:
  name: prod-cluster
  type: PULUMI
  approval: true
  cluster: mgmt
  interval: 1m
  repositoryRef: {name: infra}
  git: {ref: main, folder: stacks, files: [shared/sizes.json]}
  workdir: cluster
  configuration:
    version: 3.200.0
    pulumi: {stack: prod, backendUrl: "gs://state", parallel: 8, refresh: true}
    hooks:
      - {cmd: sh, args: [-c, "echo it's $HOME"], afterStage: INIT}
      - {cmd: make, args: [build], afterStage: INIT}
      - {cmd: ./notify, args: [--token, hush-hook], afterStage: APPLY}
  cron: {crontab: "0 6 * * *", autoApprove: true}
  variables:
    size: 3
    zones: [a, b]
    cloudflare:apiToken: hush-variable
  environment:
    - {name: GOOGLE_APPLICATION_CREDENTIALS, value: /creds/key.json}
    - {name: AWS_SECRET_ACCESS_KEY, value: hush-key}
    - {name: PULUMI_CONFIG_PASSPHRASE, secretKeyRef: {name: state, key: passphrase}}
  files:
    - {mountPath: /creds, secretRef: {name: google}}
    - {mountPath: cluster/keys, secretRef: {name: google}}
  tags: {team: platform}
---
apiVersion: deployments.plural.sh/v1alpha1
kind: InfrastructureStack
metadata: {name: site, namespace: infra}
spec:
  type: PULUMI
  detach: true
  git: {url: "git@github.com:acme/infra.git", ref: v2.0.1, folder: site}
---
apiVersion: deployments.plural.sh/v1alpha1
kind: InfrastructureStack
metadata: {name: legacy, namespace: infra}
spec: {type: TERRAFORM}
---
apiVersion: deployments.plural.sh/v1alpha1
kind: GitRepository
metadata: {name: infra}
spec: {url: "https://github.com/acme/infra"}
---
apiVersion: v1
kind: Secret
metadata: {name: google, namespace: infra}
stringData: {key.json: hush-file}
