"""What counts as a word when texts are compared."""

import re

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
# Scripts without spaces go by the character. Signs count, since a trigger may be an emoji.
WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+|([^\w\s])\1*")
