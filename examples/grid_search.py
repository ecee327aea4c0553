"""Tune with scikit-learn's GridSearchCV, on its breast cancer data."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV, train_test_split

from ordboost import OrdBoostClassifier

X_train, X_test, y_train, y_test = train_test_split(*load_breast_cancer(return_X_y=True, as_frame=True), random_state=0)

grid = {"max_depth": [2, 5], "learning_rate": [0.05, 0.15]}
search = GridSearchCV(OrdBoostClassifier(effort="fast"), grid, cv=3, scoring="neg_log_loss").fit(X_train, y_train)

print("Best:", search.best_params_)
print(f"Test log loss: {-search.score(X_test, y_test):.3f}")
print(f"Test accuracy: {search.best_estimator_.score(X_test, y_test):.3f}")
