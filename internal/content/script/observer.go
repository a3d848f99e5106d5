package script

import (
	"fmt"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"github.com/tenderfleet/tender/pkg/api"
)

// Judgement is what an observer's script says of a pool of objects.
type Judgement struct {
	// Entries are an EventSource's matches, a HealthCheck's entries, or the clusters that a management classifier names.
	Entries []Entry
	// Matching is a Classifier's verdict.
	Matching bool
	// Again says that a HealthCheck asks to be run again after a while.
	Again bool
}

// Entry is one thing that a script has returned.
type Entry struct {
	APIVersion, Kind, Namespace, Name string
	// Object is the JSON of the whole, if that is asked for.
	Object []byte
	// Health and Message are a HealthCheck's. The message may hold a Secret's values.
	Health  api.HealthStatus
	Message string
}

// Pool is the input of an observer's script.
type Pool struct {
	Objects []map[string]any
	// Secret says that the objects may hold a Secret's values. An error then holds no text that the script computed.
	Secret bool
	// Collect asks for the Object of each entry.
	Collect bool
}

// observation is one call of an observer's script.
type observation struct {
	*run
	pool    Pool
	origins origins
}

// Observe calls evaluate as an observer of a kind does. A result of an unknown shape is an error, and never an empty answer.
func (p *Program) Observe(observer api.Kind, pool Pool) (Judgement, error) {
	o := observation{run: p.start(pool.Secret), pool: pool, origins: origins{}}
	defer o.state.Close()
	input := o.state.CreateTable(len(pool.Objects), 0)
	for _, object := range pool.Objects {
		converted := toLua(o.state, object)
		input.Append(converted)
		if pool.Collect {
			o.origins.note(converted, object)
		}
	}
	result, err := o.evaluate("resources", input)
	if err != nil {
		return Judgement{}, err
	}
	switch observer {
	case api.KindEventSource:
		return o.selected(result)
	case api.KindClassifier:
		matching, err := p.flag(result, "matching")
		return Judgement{Matching: matching}, err
	case api.KindManagementClassifier:
		return o.clusters(result)
	case api.KindHealthCheck:
		return o.verdicts(result)
	default:
		return Judgement{}, p.fault("belongs to no kind of observer")
	}
}

// selected reads the result of aggregatedSelection.
func (o observation) selected(result *lua.LTable) (Judgement, error) {
	if result.Len() > 0 {
		return Judgement{}, o.program.fault("must return a table with the field resources, not a list")
	}
	objects, err := o.tables(result.RawGetString("resources"), "the field resources")
	judgement := Judgement{Entries: make([]Entry, len(objects))}
	for i := 0; i < len(objects) && err == nil; i++ {
		judgement.Entries[i], err = o.entryOf(objects[i])
		if err == nil && judgement.Entries[i].Kind == "" {
			err = o.program.fault(fmt.Sprintf("resources[%d] has no kind", i+1))
		}
	}
	return judgement, err
}

// clusters reads the result of classificationLua.
func (o observation) clusters(result *lua.LTable) (judgement Judgement, err error) {
	named, err := o.tables(result, "the result")
	for _, cluster := range named {
		judgement.Entries = append(judgement.Entries, Entry{Kind: textOf(cluster, "kind"), Namespace: textOf(cluster, "namespace"), Name: textOf(cluster, "name")})
	}
	return judgement, err
}

// verdicts reads the result of evaluateHealth, which is a list of entries or has one as its field resources.
func (o observation) verdicts(result *lua.LTable) (judgement Judgement, err error) {
	list, what := result.RawGetString("resources"), "the field resources"
	if list == lua.LNil && result.Len() > 0 {
		list, what = result, "the result"
	}
	entries, err := o.tables(list, what)
	if err != nil {
		return Judgement{}, err
	}
	for i, entry := range entries {
		resource, _ := entry.RawGetString("resource").(*lua.LTable)
		if resource == nil {
			return Judgement{}, o.program.fault(fmt.Sprintf("entry %d has no resource", i+1))
		}
		if err := o.addVerdict(&judgement, entry, resource); err != nil {
			return Judgement{}, err
		}
	}
	if len(o.pool.Objects) == 0 && len(entries) == 0 && statusOf(result) != "" {
		err = o.addVerdict(&judgement, result, nil)
	}
	return judgement, err
}

// addVerdict reads one entry. The resource is nil for the verdict on an empty pool.
func (o observation) addVerdict(judgement *Judgement, entry, resource *lua.LTable) error {
	again, err := o.program.flag(entry, "reEvaluate")
	if err != nil {
		return err
	}
	judgement.Again = judgement.Again || again
	if ignored, err := o.program.flag(entry, "ignore"); ignored || err != nil {
		return err
	}
	var verdict Entry
	if resource != nil {
		if verdict, err = o.entryOf(resource); err != nil {
			return err
		}
	}
	verdict.Health, verdict.Message = statusOf(entry), shorten(textOf(entry, "message"))
	switch verdict.Health {
	case api.StatusHealthy, api.StatusProgressing, api.StatusDegraded, api.StatusSuspended:
		judgement.Entries = append(judgement.Entries, verdict)
		return nil
	}
	return o.program.fault(fmt.Sprintf("a status must be Healthy, Progressing, Degraded or Suspended, not %q", o.publicPart(string(verdict.Health))))
}

func statusOf(entry *lua.LTable) api.HealthStatus {
	if status := textOf(entry, "status"); status != "" {
		return api.HealthStatus(status)
	}
	return api.HealthStatus(textOf(entry, "healthStatus"))
}

// tables reads a list of tables. Nil and an empty table are empty lists.
func (o observation) tables(value lua.LValue, what string) (items []*lua.LTable, err error) {
	if value == lua.LNil {
		return nil, nil
	}
	list, isTable := value.(*lua.LTable)
	if !isTable {
		return nil, o.program.fault(what + " must be a list, not a " + value.Type().String())
	}
	for key, item := list.Next(lua.LNil); key != lua.LNil; key, item = list.Next(key) {
		table, isTable := item.(*lua.LTable)
		if key != lua.LNumber(len(items)+1) || !isTable {
			return nil, o.program.fault(what + " must be a list of tables, with no gap and no named field")
		}
		items = append(items, table)
	}
	return items, nil
}

func (o observation) entryOf(object *lua.LTable) (entry Entry, err error) {
	entry.APIVersion, entry.Kind = textOf(object, "apiVersion"), textOf(object, "kind")
	if metadata, has := object.RawGetString("metadata").(*lua.LTable); has {
		entry.Namespace, entry.Name = textOf(metadata, "namespace"), textOf(metadata, "name")
	}
	if o.pool.Collect {
		if entry.Object, err = o.origins.encode(object); err != nil {
			return Entry{}, o.program.fault(err.Error())
		}
	}
	return entry, nil
}

func textOf(table *lua.LTable, field string) string {
	return strings.ToValidUTF8(lua.LVAsString(table.RawGetString(field)), "?")
}
