# Generated from controller/steppin/install by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutpins.steppin.dev
spec:
  group: steppin.dev
  scope: Namespaced
  names:
    kind: RolloutPin
    listKind: RolloutPinList
    plural: rolloutpins
    singular: rolloutpin
    shortNames:
    - pin
    - pins
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Pin
      type: string
      jsonPath: .status.pinInForce
    - name: Step
      type: integer
      jsonPath: .status.currentStep
    - name: Traffic
      type: string
      jsonPath: .status.share
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Image
      type: string
      jsonPath: .status.images[0]
    - name: Since
      type: date
      jsonPath: .status.conditions[?(@.type=="Ready")].lastTransitionTime
    - name: Approval
      type: string
      jsonPath: .status.approval
      priority: 1
    - name: Source
      type: string
      jsonPath: .status.source
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        description: Holds the Argo Rollout of the same name at a step, and reports on it.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The pin of the Rollout that has this name and namespace. Empty for an annotation pin.
            properties:
              pauseAtStep:
                x-kubernetes-int-or-string: true
                description: 'Canary: the last step to run before holding. An index from 0, a weight such as 40%, a name from stepNames, end, or (with forImages) now.'
                minimum: 0
                maxLength: 80
                pattern: ^ *([0-9]{1,9}|[0-9]{1,9}(\.[0-9]{1,9})? *%|[A-Za-z][A-Za-z0-9_.-]{0,62}) *$
              pauseAt:
                type: string
                description: 'Blue/green: preview, promote, scaleDown, end, or (with forImages) now.'
                maxLength: 20
              stepNames:
                additionalProperties:
                  x-kubernetes-int-or-string: true
                  minimum: 0
                  maxLength: 80
                  pattern: ^ *([0-9]{1,9}|[0-9]{1,9}(\.[0-9]{1,9})? *%|[eE][nN][dD]) *$
                type: object
                description: Names for steps. Each value is an index, a weight or end.
                maxProperties: 64
              forImages:
                items:
                  type: string
                  maxLength: 512
                  pattern: ^ *[^\s,]+ *$
                type: array
                description: The pin counts only while the template has all these images. Any other version gets no pod and no traffic.
                minItems: 1
                maxItems: 32
              retry:
                type: string
                description: Any token. A new one retries an aborted release, once, and renews an approval that has been used.
                maxLength: 253
              expediteRollback:
                type: boolean
                description: Set to false to treat a return to the previous version as an ordinary release, under the pin.
              approved:
                properties:
                  pin:
                    x-kubernetes-int-or-string: true
                    description: Any value of pauseAtStep or pauseAt.
                    minimum: 0
                    maxLength: 80
                    pattern: ^ *([0-9]{1,9}|[0-9]{1,9}(\.[0-9]{1,9})? *%|[A-Za-z][A-Za-z0-9_.-]{0,62}) *$
                  images:
                    description: It counts only while the template has all of these.
                    items:
                      type: string
                      maxLength: 512
                      pattern: ^ *[^\s,]+ *$
                    type: array
                    minItems: 1
                    maxItems: 32
                  template:
                    type: string
                    description: The template's id, as in status.templateId. Then no other counts.
                    maxLength: 20
                    pattern: ^t1-[0-9a-f]{8}(-[0-9a-f]{8})?$
                required:
                - pin
                - images
                type: object
                description: A pin for one version. It replaces pauseAtStep or pauseAt for one release of that version, and is ignored for any other.
            type: object
            x-kubernetes-validations:
            - rule: '!(has(self.pauseAtStep) && has(self.pauseAt))'
              message: set pauseAtStep (canary) or pauseAt (blue/green), not both
            - rule: "!has(self.pauseAt) || self.pauseAt.trim().lowerAscii() in ['preview', 'promote', 'scaledown', 'end', 'now']"
              message: pauseAt must be preview, promote, scaleDown, end or now
            - rule: has(self.forImages) || !(has(self.pauseAtStep) && string(self.pauseAtStep).trim().lowerAscii() == 'now' || has(self.pauseAt) && self.pauseAt.trim().lowerAscii() == 'now')
              message: now skips every pause and analysis, so it needs forImages
            - rule: "!has(self.pauseAtStep) || string(self.pauseAtStep).trim().matches('^(?i)([0-9].*|end|now)$') || has(self.stepNames) && string(self.pauseAtStep).trim() in self.stepNames"
              message: pauseAtStep must be an index, a weight such as 40%, end, now, or a name in stepNames
            - rule: "!has(self.stepNames) || self.stepNames.all(name, name.matches('^[A-Za-z][A-Za-z0-9_.-]{0,62}$') && !name.matches('^(?i)(end|now)$'))"
              message: a name in stepNames starts with a letter, and is not end or now
            - rule: '!has(self.approved) || has(self.pauseAtStep) || has(self.pauseAt)'
              message: approved needs pauseAtStep or pauseAt beside it, to say where every other version stops
            - rule: '!(has(self.approved) && has(self.forImages))'
              message: 'approved names its own images: remove forImages'
          status:
            description: Where the release stands against its pin, and the releases before it.
            properties:
              observedGeneration:
                type: integer
                default: -1
                format: int64
              conditions:
                items:
                  properties:
                    type:
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                    lastTransitionTime:
                      format: date-time
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                type: array
              pin:
                type: string
                description: The pin that this status is about. An annotation changes no generation, so compare this before trusting Ready.
              forImages:
                items:
                  type: string
                type: array
                description: The forImages that this status is about.
              source:
                type: string
                description: 'Where the pin is: Annotation or RolloutPin.'
              step:
                type: integer
                description: The canary step that the pin in force resolves to.
              currentStep:
                type: integer
                description: The last canary step that has started.
              traffic:
                type: string
                description: The new version's share of the traffic. With no router, its weight.
              share:
                type: string
                description: What it really gets. With no router, that follows the available pods.
              images:
                description: The images that this status is about.
                items:
                  type: string
                type: array
              podTemplateHash:
                type: string
                description: Argo's hash of the template. Absent until Argo has taken it up.
              templateDigest:
                type: string
                description: steppin's digest of that template.
              rolloutUID:
                type: string
              rolloutGeneration:
                type: integer
              stable:
                type: string
                description: The hash of the stable version.
              previousStable:
                type: string
                description: The hash of the version to which a revert is expedited.
              retry:
                type: string
                description: The last retry token seen.
              retrying:
                type: string
                description: The time of the abort that it is to undo.
              oldPodsUnavailableSince:
                format: date-time
                type: string
                description: Since when the release has been waiting for pods of the old version.
              newPodsUnavailableSince:
                format: date-time
                type: string
                description: No longer written. waitingSince has taken its place.
              waitingSince:
                format: date-time
                type: string
                description: Since when the release has stood still.
              waitingFor:
                type: string
                description: A digest of the state that it stands in.
              history:
                description: The latest releases, oldest first.
                items:
                  properties:
                    podTemplateHash:
                      type: string
                    revision:
                      type: integer
                      description: Argo's revision number.
                    images:
                      items:
                        type: string
                      type: array
                    kind:
                      enum:
                      - Release
                      - FirstDeploy
                      - Rollback
                      - Overridden
                      type: string
                      description: Overridden means that it finished without holding at its pin.
                    outcome:
                      enum:
                      - InProgress
                      - Completed
                      - Aborted
                      - Reverted
                      - Superseded
                      type: string
                    pins:
                      description: The latest moves of the pin, oldest first.
                      items:
                        properties:
                          pin:
                            description: 'The pin that took effect. none: it was removed.'
                            type: string
                          at:
                            format: date-time
                            type: string
                          by:
                            type: string
                            description: The field manager that wrote it.
                        required:
                        - pin
                        - at
                        type: object
                      type: array
                    replaced:
                      type: string
                      description: The version that was stable before this one.
                    startedAt:
                      format: date-time
                      type: string
                    stableAt:
                      format: date-time
                      type: string
                    endedAt:
                      format: date-time
                      type: string
                    overrideCause:
                      enum:
                      - StatusLost
                      - StepsRemoved
                      - StableReplicaSetDeleted
                      - Suspended
                      type: string
                      description: Why Argo did not hold it, where steppin can tell.
                    interruptions:
                      items:
                        properties:
                          type:
                            enum:
                            - Aborted
                            - Retried
                            - Suspended
                            - Resumed
                            type: string
                          at:
                            format: date-time
                            type: string
                        required:
                        - type
                        - at
                        type: object
                      type: array
                      description: The latest aborts, retries and suspensions, oldest first.
                    templateId:
                      type: string
                    approvals:
                      items:
                        type: string
                      type: array
                      description: Digests of the approvals that have matched it.
                    retries:
                      items:
                        type: string
                      type: array
                      description: Digests of the retry tokens that it has had.
                    abortedBefore:
                      type: boolean
                      description: An earlier release of this version was aborted, and no token is new.
                    endedApprovals:
                      items:
                        type: string
                      type: array
                      description: Digests of the approvals that its abort has ended, until a new token.
                  required:
                  - podTemplateHash
                  type: object
                type: array
              arrivedAt:
                format: date-time
                type: string
                description: When it was first Ready where it is. Scaling and lost pods leave this.
              approved:
                type: string
                description: The approval that this status is about.
              approval:
                type: string
                description: 'What came of it: InForce, Used, Unmatched, TemplateNotApproved or Invalid.'
              pinInForce:
                type: string
                description: The approval's pin while that is in force, and otherwise the pin.
              templateId:
                type: string
                description: The id by which to approve this template.
            type: object
            default:
              observedGeneration: -1
