"""What a split may be chosen by. The options name these, so this file imports nothing heavy."""

from xdmsql.language.values import keyword

CRITERION = keyword("GINI", "ENTROPY", "GAIN-RATIO", "VARIANCE")
