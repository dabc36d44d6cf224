"""What a run hands to others: the policy, the ranges and the calibrated twin."""
