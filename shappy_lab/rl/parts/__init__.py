"""Optional parts of an on-policy learner: extra losses, value heads, symmetry and a reference policy."""
