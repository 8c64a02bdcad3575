"""How good the bundled policy's decisions are, against the rules and the bound."""
