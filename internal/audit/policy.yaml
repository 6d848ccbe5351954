# What the API server tells Switchyard: who made each write. The first rule that matches counts.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
omitManagedFields: true
rules:
  # These change all the time, or are no objects.
  - level: None
    resources:
      - {group: "", resources: [events, "*/status", serviceaccounts/token, pods/exec, pods/attach, pods/portforward, "*/proxy"]}
      - {group: apps, resources: ["*/status"]}
      - {group: batch, resources: ["*/status"]}
      - {group: coordination.k8s.io}
      - {group: events.k8s.io}
      - {group: authentication.k8s.io}
      - {group: authorization.k8s.io}
  # The body of a delete has only its options, which say whether it is a dry run.
  - level: Request
    verbs: [delete]
    resources:
      - {group: "", resources: [secrets]}
  # A higher level would send their values.
  - level: Metadata
    verbs: [create, update, patch]
    resources:
      - {group: "", resources: [secrets]}
  - level: None
    resources:
      - {group: "", resources: [secrets]}
  # Only the response says which version a request made.
  - level: RequestResponse
    verbs: [create, update, patch, delete, deletecollection]
