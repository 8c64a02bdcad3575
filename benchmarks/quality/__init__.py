"""How good the bundled policy's decisions are, against the rules, the rivals and the bound."""
