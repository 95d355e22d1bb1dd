"""Make an ordinary learner resist outliers and poisoned training rows."""
