"""Writes the table by which `tokens.py` tells random letters from a word.

pip install wordfreq
python training/count_letters.py > memory/language/secrets/tokens_letters.txt
"""

import importlib
import math
import unicodedata
from collections import Counter
from itertools import product
from string import ascii_lowercase as letters

LANGUAGES = "ca cs da de en es fi fil fr hu id is it lt lv nb nl pl pt ro sh sk sl sv tr"
HEADING = """\
# After each pair of letters, how unexpected each of a to z is, from 0 to 9 in whole bits.
# Counted by training/count_letters.py in the word lists of wordfreq, by Robyn Speer.
# Those lists and this table are under CC BY-SA 4.0."""

if __name__ == "__main__":
    wordfreq = importlib.import_module("wordfreq")
    counts: Counter[str] = Counter()
    for language in LANGUAGES.split():
        for word in wordfreq.top_n_list(language, 40_000 if language == "en" else 12_000, "small"):
            plain = unicodedata.normalize("NFKD", word).encode("ascii", "ignore").decode()
            counts.update(plain[start : start + 3] for start in range(len(plain) - 2))
    print(HEADING)
    for pair in map("".join, product(letters, repeat=2)):
        # A pair that words hardly have makes every next letter unexpected.
        total = sum(counts[pair + letter] for letter in letters) + 60
        bits = (math.log2(total / (counts[pair + letter] + 0.2)) for letter in letters)
        print(pair, "".join(str(min(round(value), 9)) for value in bits))
