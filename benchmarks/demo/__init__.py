"""`make demo-live`: a small fleet with a real model, behind edgepick and behind HAProxy."""
