package classifiers

import (
	"fmt"

	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/wording"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
	"github.com/tenderfleet/tender/services/planner/internal/change"
)

// Unforeseen names the classifiers whose answers a change would wait for. A plan of the change cannot show what follows from those.
func Unforeseen(after *catalog.Catalog, touched []api.Key, facts change.Facts) (open []contract.Problem) {
	isTouched := map[api.Key]bool{}
	for _, key := range touched {
		isTouched[key] = true
	}
	for _, classifier := range catalog.Classifiers(after) {
		count, example := 0, api.Key{}
		for key, cluster := range after.Clusters() {
			if !isTouched[classifier.Key] && !isTouched[key] {
				continue
			}
			_, known := answerOf(facts, classifier, cluster)
			if !known && (!classifier.HasJudged(cluster) || keepsInTrust(classifier, cluster)) {
				count, example = count+1, key
			}
		}
		if count > 0 {
			open = append(open, contract.Problem{Object: classifier.Key, Message: fmt.Sprintf(
				"whether it matches is not known yet for %s; its labels may then come or go there, and add-ons with them",
				wording.OneOrMany(count, example.Name, "clusters"))})
		}
	}
	return open
}

// keepsInTrust reports whether a classifier has a label only because it may turn out to match.
func keepsInTrust(classifier *catalog.Classifier, cluster *catalog.Entry) bool {
	for _, owner := range cluster.Classified.Owners {
		if owner == classifier.Key {
			return !cluster.Classified.Verdicts[owner].Match
		}
	}
	return false
}
