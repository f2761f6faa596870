version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
breaking:
  use:
    - FILE
  ignore_only:
    # Their Go package is internal, so it may move.
    FILE_SAME_GO_PACKAGE:
      - proto/lineval/record
