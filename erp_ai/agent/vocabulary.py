"""The words and signs that go with numbers."""

MONTHS = """
    january february march april (?-i:May|MAY) june july august september october november december
    jan feb mar apr jun jul aug sep sept oct nov dec januar februar märz mai juni juli oktober dezember
    janvier février mars avril juin juillet août septembre octobre novembre décembre
    enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre
    janeiro fevereiro março maio junho julho setembro outubro novembro dezembro
"""

_POWERS = {
    3: "k thousand tsd tausend mil mille ribu тыс",
    4: "万 萬",
    5: "l lakh lakhs lac lacs",
    6: "m mm mn mln mio million millions millionen millones millón milhão milhões milioni miljoen juta млн",
    7: "cr crore crores",
    8: "亿 億",
    9: "b bn mrd billion billions milliard milliards milliarde milliarden bilhão bilhões miliardi miljard млрд",
    12: "tn trillion",
}
SCALES = {word: power for power, words in _POWERS.items() for word in words.split()}
ALSO_UNITS = ("Cr", "CR", "L", "l", "m", "mm")  # a credit balance, litres, metres

_ONES = """
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen
"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
SPELT = {word: value for value, word in enumerate(_ONES.split())}
SPELT |= {word: value * 10 for value, word in enumerate(_TENS.split(), 2)}

_DOLLARS = "USD CAD AUD NZD SGD HKD TWD BBD BMD BND BSD BZD FJD GYD JMD KYD LRD NAD SBD SRD TTD XCD ZWL"
_SIGNS = {
    "$ dollar dollars": f"{_DOLLARS} MXN ARS CLP COP DOP UYU BRL",
    "€ euro euros": "EUR",
    "£": "GBP EGP GIP SSP",
    "¥": "JPY CNY",
    "₹": "INR",
    "rs rupee rupees": "INR PKR LKR NPR MUR SCR",
}
_CODES = "AED SAR QAR KWD OMR BHD CHF SEK NOK DKK PLN CZK TRY RUB ZAR NGN KES GHS TZS UGX BDT IDR MYR THB PHP VND KRW"
CODES = frozenset(" ".join([_CODES, *_SIGNS.values()]).split())
# By sign, name or code: the currencies that it can stand for.
CURRENCIES = {sign: frozenset(codes.split()) for signs, codes in _SIGNS.items() for sign in signs.split()}
CURRENCIES |= {code.lower(): frozenset([code]) for code in CODES}

GAINS = r"profits?|gain(?:s|ed)?|surplus|up(?! to)|rose|risen?|grew|grown|growth|increased?"
LOSSES = r"loss\w*|lost|deficit|negative|minus|down|fell|fall\w*|drop\w*|declin\w+|decreas\w+|lower|less|below|short\w*"
LIMITS = r"over|above|under|below|than|least|most|up to|exceed\w*|between|top|bottom|über|unter|plus de|más de"
PERIODS = r"days?|weeks?|months?|years?|tagen?|días|dias|jours"
