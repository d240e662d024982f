"""The paper's six classifiers. It gives settings only for KNN; the others use library defaults."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.metrics import confusion_matrix
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from cudlog.arrays import Float64Array, IndexArray

MLP_HIDDEN_UNITS = 10  # the default of MATLAB, which the paper used
MLP_MAX_EPOCHS = 5000  # scikit-learn's default of 200 stops before convergence


def predict_with_baselines(
    training: Float64Array, kind_indices: IndexArray, test: Float64Array, seed: int
) -> Iterator[tuple[str, IndexArray]]:
    """Yield each classifier's name and its kind indices for `test`, in the order of Table 2."""
    scaler = StandardScaler().fit(training)
    training, test = scaler.transform(training), scaler.transform(test)
    supervised_models = {
        "svm": SVC(),
        # Two neighbours often tie. Distance weights select the nearer one, not the first kind.
        "knn": KNeighborsClassifier(2, metric="cosine", weights="distance"),
        "decision tree": DecisionTreeClassifier(random_state=seed),
        "mlp": MLPClassifier((MLP_HIDDEN_UNITS,), max_iter=MLP_MAX_EPOCHS, random_state=seed),
        "naive bayes": GaussianNB(),
    }
    for name, model in supervised_models.items():
        yield name, model.fit(training, kind_indices).predict(test)
    clusters = KMeans(len(np.unique(kind_indices)), n_init=10, random_state=seed).fit(training)
    # Assign one kind to each cluster, so that training accuracy is highest.
    counts = confusion_matrix(clusters.labels_, kind_indices)
    _, kind_by_cluster = linear_sum_assignment(counts, maximize=True)
    yield "k-means", kind_by_cluster[clusters.predict(test)]
