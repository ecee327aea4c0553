"""Route support tickets by sentence embeddings, which know words that training never met.

It needs `pip install sentence-transformers`, which brings PyTorch and downloads a model of 90 MB. CI does not run it.
"""

import numpy as np
import pandas as pd
from sentence_transformers import SentenceTransformer

from ordboost import OrdBoostClassifier

OPENINGS = ["Hello,", "Urgent:", "Good morning.", "Sorry to bother you, but", "For the second time,"]
ENDINGS = ["Please help.", "What should I do?", "Thanks.", "This is not acceptable.", "Call me."]
# For each team: what customers wrote in training, and the other words that later ones use.
COMPLAINTS = {
    "billing": (
        ["I was charged twice", "the invoice is wrong", "I want a refund", "my card was declined", "the fee went up"],
        ["you took too much money", "the payment did not go through", "I overpaid"],
    ),
    "delivery": (
        ["my parcel is late", "the courier never came", "the box went to a neighbour", "tracking shows nothing"],
        ["the package has not arrived", "the shipment was lost", "I am still waiting for the postman"],
    ),
    "account": (
        ["I forgot my password", "I cannot log in", "my profile is locked", "the sign-in code never works"],
        ["access is denied", "the site rejects that username", "two-factor authentication fails"],
    ),
}
encoder, rng = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2"), np.random.default_rng(0)


def tickets(n_rows: int, is_later: bool) -> pd.DataFrame:
    teams = rng.choice(list(COMPLAINTS), n_rows)
    texts = [f"{rng.choice(OPENINGS)} {rng.choice(COMPLAINTS[own][is_later])}. {rng.choice(ENDINGS)}" for own in teams]
    return pd.DataFrame({"text": texts, "meaning": list(encoder.encode(texts)), "team": teams})  # a vector in each cell


train, later = tickets(300, is_later=False), tickets(200, is_later=True)
for column in ("text", "meaning"):
    model = OrdBoostClassifier().fit(train[[column]], train.team)
    print(f"{column} ({model.schema_.reason[0]}): accuracy {model.score(later, later.team):.2f} on the later tickets")

print(model.predict_one({"meaning": encoder.encode("Where is my order?")}))
