"""Audits, proofs, differences and counterfactuals."""
