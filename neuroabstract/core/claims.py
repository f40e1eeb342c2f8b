"""The words of the default test: what a p can speak for, and the tests that it is made of."""

NEW, THESE = "new contexts", "these contexts"
"""The values of the column `scope`."""

MANY_SUBJECTS = 6
"""With fewer, flipping their signs cannot reach 0.05 with room to spare."""

SUBJECTS, PIECES, CHANCE, OWN_CONTEXTS = "subjects", "pieces", "chance", "own contexts"
CONTEXTS, ITEMS = "contexts", "items"
ACCURACIES, ACCURACY, LABELS = "accuracies", "accuracy", "labels"
JACKKNIFE, SIGNS, T_TEST = "jackknife", "signs", "t-test"
BY_FORMULA = CHANCE, ACCURACY, T_TEST

KINDS = {
    SUBJECTS: (
        "signs of {unit}s",
        "The mean product of the contrasts was tested by flipping its sign in each {unit}.",
    ),
    CHANCE: (
        "a quasi-F over repeats",
        "Where fewer than six {unit}s had a score, the power along the main effect was set against "
        "that of noise and of any interaction by a quasi-F (Cochran 1951), whose degrees of "
        "freedom allowed for the dimensions of the noise.",
    ),
    PIECES: (
        "signs of repeats",
        "Independent repeats inside each {unit} had their signs flipped or, if there were fewer "
        "than ten, were rotated into each other (Langsrud 2005).",
    ),
    OWN_CONTEXTS: (
        "rotations in each {unit}",
        "Where no noise could be estimated, each {unit}'s main effect was compared with random "
        "subspaces of their own contrasts (Langsrud 2005).",
    ),
    CONTEXTS: (
        "rotations of contexts",
        "For a claim about new contexts, the power along the main effect was compared with that "
        "along random subspaces of the contrasts, the same for all {unit}s (Langsrud 2005).",
    ),
    ITEMS: ("items dealt anew", "Items were dealt to the levels at random, alike in all {unit}s."),
    ACCURACIES: (
        "signs of accuracies",
        "Accuracy less chance was tested by flipping its sign in each {unit}.",
    ),
    ACCURACY: (
        "accuracy above chance",
        "Accuracy also had to lie above chance, by the normal approximation to the binomial.",
    ),
    LABELS: ("shuffled labels", "Accuracy was compared with that of shuffled labels."),
    JACKKNIFE: (
        "a jackknife over repeats",
        "With fewer than three {unit}s, the pseudo-values of their partitions took their place "
        "(Tukey 1958).",
    ),
    SIGNS: (
        "signs of replicates",
        "The terms were tested against 0 by flipping their signs in each {unit}. The 95% interval "
        "was the jackknife's over those.",
    ),
    T_TEST: (
        "a t-test",
        "The terms were tested against 0 by a t-test over {unit}s. The 95% interval was the "
        "jackknife's over those.",
    ),
}
"""Each kind of test, as a summary names it and as the methods describe it."""

CODES = {
    "abstract": "#d55e00",
    "partly abstract": "#e69f00",
    "aligned": "#009e73",
    "reversed": "#cc79a7",
    "decodable only": "#56b4e9",
    "untestable": "#cfcfcf",
    "neither": "#efe6d0",
}
"""The kinds of code, the strongest claim first, with their colours."""
