package source

import (
	"context"
	"fmt"
	"time"
)

// Listing is the versions that a repository had of a chart at one time.
type Listing struct {
	Versions []string
	Time     time.Time
}

// List returns all the versions of a chart. It does not ask an HTTP repository whose index was loaded, or failed to
// load, after since.
func (f *Fetcher) List(ctx context.Context, chart ChartRequest, access Access, since time.Time) (Listing, error) {
	ctx, cancel := context.WithTimeout(ctx, longestFetch)
	defer cancel()
	access.reach = f.Reach
	var listing Listing
	err := f.logins.with(ctx, Request{Chart: &chart, Access: access}, func(req Request) (err error) {
		listing, err = f.list(ctx, chart, req.Access, since)
		return err
	})
	if err != nil {
		return Listing{}, err
	}
	return listing, nil
}

func (f *Fetcher) list(ctx context.Context, chart ChartRequest, access Access, since time.Time) (Listing, error) {
	u, err := parseURL(chart.RepositoryURL, "https", "http", "oci")
	if err != nil {
		return Listing{}, err
	}
	if u.Scheme == "oci" {
		r, err := openRegistry(u.JoinPath(chart.Name), access)
		if err != nil {
			return Listing{}, err
		}
		defer r.close()
		versions, err := r.versions(ctx, nil)
		return Listing{Versions: versions, Time: time.Now()}, err
	}
	s, err := openSite(u, access, chart.PassCredentialsAll)
	if err != nil {
		return Listing{}, err
	}
	defer s.close()
	cache := f.cachedIndex(keyOf(chart.RepositoryURL, access))
	if _, err := cache.since(ctx, since, func(last *indexSnapshot) (*indexSnapshot, error) { return f.loadIndex(ctx, s, last) }); err != nil {
		return Listing{}, fmt.Errorf("index.yaml: %w", err)
	}
	current := cache.last.Load()
	versions, err := current.index.versions(chart.Name)
	return Listing{Versions: versions, Time: current.checked}, err
}
