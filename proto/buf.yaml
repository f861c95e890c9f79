version: v2
lint:
  use:
    - STANDARD
    - COMMENT_SERVICE
    - COMMENT_RPC
    - COMMENT_MESSAGE
    - COMMENT_ONEOF
    - COMMENT_FIELD
  except:
    # The service's public name is Segmenter.
    - SERVICE_SUFFIX
breaking:
  use:
    - FILE
