import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform
from sklearn import metrics

from xdmsql.operators.clustering import agglomerative, cluster_scores, divisive, pam
from xdmsql.operators.clustering.points import Points, silhouettes


@pytest.fixture(params=range(3))
def points(request):
    draw = np.random.default_rng(request.param)
    return Points(squareform(pdist(draw.random((25, 2)))) / 2, draw.integers(1, 4, 25).astype(float), list)


def expanded(points):
    """The point of each unit, and the units' distances."""
    units = np.arange(len(points)).repeat(points.weights.astype(int))
    return units, points.distances[np.ix_(units, units)]


@pytest.mark.parametrize("link", ["single", "complete", "average"])
def test_linking_weighted_points_equals_scipy_on_all_the_units(points, link):
    units, distances = expanded(points)
    tree = linkage(squareform(distances), link)
    found = getattr(agglomerative, f"{link}_link")(points, 4)
    assert [merge.height for merge in found.hierarchy.merges] == pytest.approx(tree[tree[:, 2] > 0, 2])
    assert metrics.adjusted_rand_score(found.labels[units], fcluster(tree, 4, "maxclust")) == 1


@pytest.mark.parametrize("method", [agglomerative.average_link, divisive.divisive])
def test_the_chosen_cut_has_the_highest_merit(points, method):
    found = method(points)
    assert points.merit(found.labels) == max(points.merit(found.hierarchy.cut(k)) for k in range(2, 26))


def test_silhouettes_of_weighted_points_equal_scikit_learns(points):
    units, distances = expanded(points)
    labels = agglomerative.average_link(points, 9).labels
    expected = metrics.silhouette_samples(distances, labels[units], metric="precomputed")
    assert silhouettes(labels, *points.sums(labels))[units] == pytest.approx(expected)


def test_the_units_that_a_drawn_point_stands_for_are_not_its_copies(points):
    drawn = Points(points.distances, points.weights, list, selves=points.weights)
    assert drawn.merit(np.arange(25)) == 0 < points.merit(np.arange(25))


def test_no_swap_improves_the_medoids(points):
    labels = pam.k_medoids(points, 3).labels
    sums = points.sums(labels)[0]
    medoids = [np.flatnonzero(labels == c)[sums[labels == c, c].argmin()] for c in range(3)]

    def cost(chosen):
        return points.distances[chosen].min(axis=0) @ points.weights

    swaps = ([*medoids[:n], other, *medoids[n + 1 :]] for n in range(3) for other in range(25))
    assert min(map(cost, swaps)) == pytest.approx(cost(medoids))


def test_divisive_splits_the_textbook_example():
    """The five objects of Kaufman and Rousseeuw's chapter on DIANA."""
    distances = squareform([2, 6, 10, 9, 5, 9, 8, 4, 5, 3]) / 10
    found = divisive.divisive(Points(distances, np.ones(5), list), 5).hierarchy
    assert [merge.height for merge in found.merges] == [0.2, 0.3, 0.5, 1]
    assert metrics.adjusted_rand_score(found.cut(3), [0, 0, 1, 2, 2]) == 1


def test_coordinates_keep_euclidean_distances(points):
    squared = Points(points.distances**2, points.weights, list)
    assert squareform(pdist(squared.coordinates)) == pytest.approx(points.distances)


def test_scores_from_counts_equal_scikit_learns():
    clusters, classes = np.random.default_rng(0).integers(0, 3, (2, 60))
    classes[:30] = clusters[:30]
    table = metrics.cluster.contingency_matrix(clusters, classes)
    found = cluster_scores.scores([(a, b, int(n), 0, 0, 0) for (a, b), n in np.ndenumerate(table) if n])
    assert found["ari"] == pytest.approx(metrics.adjusted_rand_score(classes, clusters))
    assert found["nmi"] == pytest.approx(metrics.normalized_mutual_info_score(classes, clusters))
    assert found["purity"] == pytest.approx(table.max(axis=1).sum() / 60)
