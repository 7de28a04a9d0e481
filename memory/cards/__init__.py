"""Memory for work that lasts weeks: fragments, cards in three tiers, and open actions."""
