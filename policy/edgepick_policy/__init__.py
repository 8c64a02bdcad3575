"""From a query to a placement: the ledger, the rules, the network and the policy file."""
