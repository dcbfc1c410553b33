image:
  # No image is published. Build the Dockerfile, and push it to a registry of yours.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  pullSecrets: []

replicas: 3

# Where callers reach the gateway, such as https://gateway.example.com. Point your ingress at this chart's Service.
publicUrl: ""

# A Secret of yours, whose keys become each node's environment. It needs DATABASE_URL, WAYBILL_SIGNING_KEY,
# WAYBILL_VAULT_KEY, and whatever `config` names as ${NAME}.
secret: waybill

# The rest of waybill.yaml. It needs `agents`, and `callers` or `oauth`. It goes in a ConfigMap, so write no secret here.
config: {}

resources:
  requests: { cpu: 500m, memory: 512Mi }
  limits: { memory: 1Gi }

# Longer than limits.drain and the five seconds before it.
terminationGracePeriodSeconds: 40
