"""Operations on patterns that read no data: subsumption, entailment and refinement."""
