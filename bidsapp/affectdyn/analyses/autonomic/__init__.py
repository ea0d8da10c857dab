"""Heart rate and skin conductance, predicted from the brain (Eisenbarth, Chang & Wager 2016)."""
