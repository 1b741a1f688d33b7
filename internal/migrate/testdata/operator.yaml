apiVersion: pulumi.com/v1
kind: Stack
metadata: {name: network, namespace: infra}
spec:
  stack: acme/prod
  projectRepo: https://bot:hush-git@github.com/acme/infra.git
  repoDir: /network
  branch: refs/heads/main
  shallow: true
  accessTokenSecret: cloud
  environment: [acme/aws]
  gitAuth: {accessToken: {type: Literal, literal: {value: hush-auth}}}
  config:
    aws:region: eu-central-1
    account: "007"
    zones: [a, b]
    db: {port: 5432, password: hush-nested}
  secrets: {legacy: hush-inline}
  secretsRef:
    signing: {type: Literal, literal: {value: hush-literal}}
    dbPassword: {type: Secret, secret: {name: db, key: password}}
  refresh: true
  continueResyncOnCommitMatch: true
  resyncFrequencySeconds: 600
  retryMaxBackoffDurationSeconds: 20
status:
  outputs: {password: hush-status}
---
apiVersion: pulumi.com/v1
kind: Stack
metadata: {name: app, namespace: infra}
spec:
  stack: prod
  backend: s3://state?region=eu-central-1
  secretsProvider: awskms://alias/pulumi
  useLocalStackOnly: true
  fluxSource:
    sourceRef: {apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, name: infra}
    dir: app
  prerequisites:
    - name: network
      requirement: {succeededWithinDuration: 1h}
    - name: elsewhere
  preview: true
  destroyOnFinalize: true
  envSecrets: [db]
  envRefs:
    LOG: {type: Literal, literal: {value: debug}}
    PULUMI_CONFIG_PASSPHRASE: {type: Literal, literal: {value: hush-passphrase}}
    NODE: {type: Env, env: {name: NODE}}
  configRef:
    limits: {name: settings, key: limits, json: true}
  targets: ["**::web"]
  refersh: true
  workspaceTemplate:
    spec:
      image: pulumi/pulumi:3.200.0
      pulumiLogLevel: 3
      env:
        - {name: TIER, valueFrom: {configMapKeyRef: {name: settings, key: tier}}}
  updateTemplate:
    spec: {parallel: 4, continueOnError: true, ttlAfterCompleted: 1h}
---
apiVersion: v1
kind: List
items:
  - apiVersion: source.toolkit.fluxcd.io/v1
    kind: GitRepository
    metadata: {name: infra, namespace: infra}
    spec: {url: "ssh://git@github.com:22/acme/infra", ref: {tag: v1.2.0}}
  - apiVersion: v1
    kind: Secret
    metadata: {name: db, namespace: infra}
    data: {password: aHVzaC1kYXRh}
    stringData: {DB_USER: hush-user}
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: infra}
    data: {tier: gold, limits: '{"cpu": 2}'}
