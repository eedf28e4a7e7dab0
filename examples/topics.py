"""BERTopic with `GraphClustering` in place of UMAP and HDBSCAN, on the docstrings of Python's standard library.

Needs `pip install bertopic`, and downloads a small embedding model.
"""

import importlib
import inspect

import numpy as np
from bertopic import BERTopic
from bertopic.dimensionality import BaseDimensionalityReduction
from sentence_transformers import SentenceTransformer
from sklearn.feature_extraction.text import CountVectorizer

from gpuasm.sklearn import GraphClustering

MODULES = "calendar datetime decimal ftplib imaplib logging mailbox math pathlib socket statistics tarfile threading"


def docstrings(module):
    for _, member in inspect.getmembers(importlib.import_module(module), callable):
        for each in [member, *(vars(member).values() if inspect.isclass(member) else ())]:
            if callable(each) and len(text := " ".join((inspect.getdoc(each) or "").split())) > 40:
                yield module, text[:300]


modules, documents = map(list, zip(*(pair for module in MODULES.split() for pair in docstrings(module)), strict=True))
encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
embeddings = encoder.encode(documents)

clusters = GraphClustering(metric="cosine", outliers=True)
model = BERTopic(
    embedding_model=encoder,
    umap_model=BaseDimensionalityReduction(),
    hdbscan_model=clusters,
    vectorizer_model=CountVectorizer(stop_words="english"),
)
topics, probabilities = model.fit_transform(documents, embeddings)
print(model.get_topic_info()[["Count", "Name"]].head(12))
print(f"{len(documents)} documents, {len(set(documents))} distinct, with mean probability {probabilities.mean():.2f}")
print(clusters.result_.describe({"module": modules}).head())

again, _ = model.transform(documents, embeddings)
print(f"transform gives {np.mean(np.equal(again, topics)):.1%} of the documents their topic again")
new = ["Wait until the lock is released.", "The hyperbolic sine of x.", "Simmer the lentils with cumin and garlic."]
for text, topic, shares in zip(new, model.transform(new)[0], clusters.predict_proba(encoder.encode(new)), strict=True):
    print(f"{text}  {model.topic_labels_[topic]}, probability {shares.max():.2f}")
