"""The options of `mine model` that do not depend on where its units come from."""

from xdmsql.language.options import Whole, flag, option, switch
from xdmsql.language.values import COUNT, SEED, keyword
from xdmsql.operators.shared_options import TimeBudgetOption


class ModelOptions(TimeBudgetOption, heading="The model"):
    method: str | None = option(
        "The kind of model. By default, validation chooses.", keyword("SCORECARD", "BOOSTED"), at="METHOD/@Name"
    )
    seed: Whole | None = option("The seed of the sample, the folds and the trees.", SEED, default=0, at="METHOD/@seed")
    bins: Whole | None = option(
        "The most ranges that a number is cut into. By default 62 to 1,022, by the size of the table.",
        COUNT,
        at="METHOD/@bins",
    )
    balance: bool = flag("Let every class weigh the same.", at="METHOD/@balance")
    regression: bool | None = switch("Predict a number. By default, the class decides.", at="METHOD/@regression")
