version: v2
lint:
  use:
    - STANDARD
    - COMMENTS
  # StreamDecide takes Decide's request and gives BatchDecide's results, so that a query is built one way.
  except:
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
breaking:
  use:
    - FILE
