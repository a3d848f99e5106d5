// Package limits holds the bounds on what users and other systems hand to Tender.
//
// The table in docs/limits.md is made from the comments here, by `go test ./internal/limits -update`.
package limits

import "time"

const (
	kiB = 1 << 10
	miB = 1 << 20
)

// A file of YAML or JSON
const (
	// FileBytes is its size
	FileBytes = 64 * miB
	// FileValues is its keys, values, maps and lists
	FileValues = 2_000_000
	// FileDepth is its levels of nesting
	FileDepth = 500
	// AliasBytes is what aliases add, with each value counted as its text and 128 bytes
	AliasBytes = 32 * miB
)

// A file that SOPS has encrypted
const (
	// EncryptedBytes is its size
	EncryptedBytes = 4 * miB
	// EncryptedValues is its values, maps, lists and recipients
	EncryptedValues = 10_000
)

// A change
const (
	// ChangeBytes is its size, as files and as the data of its event
	ChangeBytes = 64 * miB
	// ChangeObjects is its objects
	ChangeObjects = 50_000
	// DataBytes is the data of one ConfigMap or Secret, as in Kubernetes, and a file of `valuesFrom`
	DataBytes = 1 * miB
	// ConfinedChangeBytes is its size over NATS, from a publisher or in a reviewer's plan
	ConfinedChangeBytes = 850 * kiB
	// Problems is the problems that a refusal lists
	Problems = 1_000
)

// A commit of a followed repository
const (
	// CommitTextBytes is what is kept of each of its author and its subject
	CommitTextBytes = 200
	// CommitProblems is the problems that a FleetSync's status lists
	CommitProblems = 20
	// CommitProblemBytes is the message of one
	CommitProblemBytes = 1 * kiB
	// SkippedFiles is the skipped files that the status names
	SkippedFiles = 100
)

// Events
const (
	// ForeignEventBytes is the data of another system's type, or from a publisher with no grant
	ForeignEventBytes = 256 * kiB
	// AttributeBytes is each of `id`, `source`, `type` and `subject`
	AttributeBytes = 1 * kiB
	// BatchEvents is the events in a batch
	BatchEvents = 1_000
	// PlainBatchBytes is a batch from a publisher with no grant
	PlainBatchBytes = 8 * miB
	// EventsPerSecond is a publisher's events in a second, unless its token says otherwise
	EventsPerSecond = 100
	// BurstSeconds is the seconds' worth of that rate which may come at once
	BurstSeconds = 10
	// QueuedEvents is the events that wait for the planner
	QueuedEvents = 1_000_000
	// QueuedEventsOfToken is those of one token, with `tender up`
	QueuedEventsOfToken = 100_000
	// GuestAccounts is the tokens, other than admins', that use a NATS of your own and have not ended
	GuestAccounts = 256
)

// A question
const (
	// QueryBytes is its body, unless it is an admin's
	QueryBytes = 512 * kiB
)

// Sign-in
const (
	// Sessions is the sessions that are open at one time
	Sessions = 2_000
	// SessionsOfPerson is those of one person or CI subject, beyond which the oldest ends
	SessionsOfPerson = 100
	// SignInsPerSecond is the sign-ins of one person or CI subject in a second, at each gateway
	SignInsPerSecond = 10
	// SessionHours is the hours of a provider's `sessionLifetime`
	SessionHours = 168
	// PersonBytes is a person's name, and the claim `sub`
	PersonBytes = 512
	// IdentityTokenBytes is an identity token
	IdentityTokenBytes = 64 * kiB
)

// The audit trail
const (
	// AuditDays is the days for which an entry is kept
	AuditDays = 400
	// AuditRows is the later rows, one for each object of an entry, after which an entry may go sooner
	AuditRows = 1_000_000
	// AuditDetailBytes is what is kept of an entry's detail
	AuditDetailBytes = 1 * kiB
)

// A reviewer's plan
const (
	// ReviewBytes is its question, through the gateway
	ReviewBytes = 16 * miB
	// ReviewsPerMinute is those of one token in a minute
	ReviewsPerMinute = 60
	// OpenReviews is those of one token that are being made or wait
	OpenReviews = 8
	// ReviewsAtOnce is those of all tokens that are made at one time
	ReviewsAtOnce = 2
	// ReviewPairs is what it adds to the entries of all profiles, times the clusters
	ReviewPairs = 2_000_000
	// ReviewFetches is the sources that it fetches
	ReviewFetches = 200
	// ReviewFetchedBytes is what it has fetched, beyond which it starts no fetch
	ReviewFetchedBytes = 128 * miB
	// ReviewDiffBytes is its different diffs, beyond which it asks no further cluster
	ReviewDiffBytes = 32 * miB
)

// An agent
const (
	// JoinTokenHours is the hours that its join token may last
	JoinTokenHours = 168
	// AgentKeyDays is the days after which it renews its key
	AgentKeyDays = 30
	// AgentFormerKeys is its former keys, by any of which a restored hub knows it
	AgentFormerKeys = 12
	// AgentConnections is its connections to one gateway, beyond which the oldest ends
	AgentConnections = 4
	// AgentSubscriptions is the subscriptions that it makes on one connection
	AgentSubscriptions = 8
	// AgentBytesPerSecond is what one gateway takes from it in a second
	AgentBytesPerSecond = 4 * miB
	// AgentMessagesPerSecond is the messages in that
	AgentMessagesPerSecond = 1_000
	// AgentUnpackedPerSecond is what its worker takes from it in a second, unpacked, beyond a first large update
	AgentUnpackedPerSecond = 2 * miB
	// AgentMessageBytes is one update, such as its whole record with its report, as JSON
	AgentMessageBytes = 32 * miB
	// AgentMessageObjects is the JSON objects in that update
	AgentMessageObjects = 300_000
	// AgentRecordBytes is its record, as JSON
	AgentRecordBytes = 16 * miB
	// AgentContentPerSecond is the content that it gets in a second, beyond the first 200 MiB
	AgentContentPerSecond = 16 * miB
)

// A push webhook
const (
	// PushBytes is its body
	PushBytes = 25 * miB
)

// A trigger
const (
	// TriggerRecords is its records
	TriggerRecords = 10_000
	// TriggerBytes is the events and objects that it keeps, and what all triggers render for one event
	TriggerBytes = 64 * miB
	// RecordBytes is the events in one record, without `oneForEvent`
	RecordBytes = 1 * miB
	// EventDepth is the levels of nesting of an event's JSON data
	EventDepth = 500
	// TriggerTime is the time of all triggers for one event
	TriggerTime = 5 * time.Second
)

// A chart or source
const (
	// DownloadBytes is a chart, a URL's body, or an artifact's layers, as downloaded
	DownloadBytes = 100 * miB
	// TreeBytes is its files, unpacked, with what a link leads to counted again
	TreeBytes = 100 * miB
	// TreeFiles is the number of its files
	TreeFiles = 50_000
	// PathBytes is a file's path
	PathBytes = 1 * kiB
	// Dependencies is the dependencies packed into a chart
	Dependencies = 200
	// IndexBytes is a chart index
	IndexBytes = 200 * miB
	// WholeIndexBytes is a chart index in flow style or with anchors
	WholeIndexBytes = 32 * miB
	// GitPackBytes is what a Git server sends, ignored files included
	GitPackBytes = 200 * miB
	// GitUnpackedBytes is the same, unpacked
	GitUnpackedBytes = 500 * miB
	// GitObjects is the objects in it
	GitObjects = 500_000
	// Submodules is a repository's submodules, which count towards its size and its objects
	Submodules = 50
	// SubmoduleDepth is their levels of nesting
	SubmoduleDepth = 5
	// Signatures is the Cosign signatures of one artifact that are tried
	Signatures = 100
	// Tags is the tags in a registry's repository
	Tags = 100_000
	// ManifestBytes is an artifact's manifest
	ManifestBytes = 4 * miB
	// PatchedBytes is an object after a patch
	PatchedBytes = 16 * miB
)

// A render of a chart, tree, template, script or patch
const (
	// RenderMemory is the memory of its process
	RenderMemory = 512 * miB
	// RenderStack is the part of that for nested calls
	RenderStack = 64 * miB
	// RenderTime is its processor time
	RenderTime = 20 * time.Second
	// RenderWait is its time by the clock, with lookups
	RenderWait = 300 * time.Second
	// RenderOutput is its result
	RenderOutput = 64 * miB
	// ChartOutput is the manifests, hooks and notes that a chart makes
	ChartOutput = 32 * miB
	// LookupBytes is what a chart's lookups read
	LookupBytes = 64 * miB
	// LightRenderMemory is the memory beyond which it is heavy
	LightRenderMemory = 128 * miB
	// LightRenderTime is the processor time beyond which it is heavy
	LightRenderTime = 1 * time.Second
	// LightRenders is a worker's light renders at one time, on as many processors
	LightRenders = 4
	// HeavyRenders is a worker's heavy renders at one time
	HeavyRenders = 2
)

// A template
const (
	// TemplateOutput is its output, or any one value
	TemplateOutput = 16 * miB
	// TemplateMemory is all results of its functions
	TemplateMemory = 128 * miB
	// TemplateTime is its time
	TemplateTime = 10 * time.Second
	// TemplateSteps is its turns of loops and calls of templates
	TemplateSteps = 1_000_000
	// TemplateDepth is its depth of calls
	TemplateDepth = 100
	// TemplateActions is its actions
	TemplateActions = 100_000
	// TemplateBlocks is its blocks
	TemplateBlocks = 5_000
)

// A Lua script
const (
	// LuaCode is its code
	LuaCode = 1 * miB
	// LuaDepth is its depth of calls
	LuaDepth = 200
	// LuaListItems is the items in a list
	LuaListItems = 1_048_575
)

// A check
const (
	// RuleCost is the cost of one CEL rule on one object, as for a CRD's rule
	RuleCost = 1_000_000
	// RuleTime is the time of that rule
	RuleTime = 10 * time.Second
	// SelectedObjects is the objects that one of its `resourceSelectors` lists
	SelectedObjects = 10_000
	// MetricBytes is the answer to one metric query
	MetricBytes = 4 * miB
	// MetricTime is the time of that query
	MetricTime = 30 * time.Second
)

// An observer of resources, on one cluster
const (
	// ObservedObjects is the objects that one selector matches by kind, namespace, name and labels
	ObservedObjects = 100_000
	// ObservedBytes is their JSON, if the observer has a rule or a script, or collects them
	ObservedBytes = 128 * miB
	// BatchObjects is the objects beyond which `evaluateHealth` gets each alone, with `evaluateIndependently`
	BatchObjects = 500
	// FindingBytes is its answer, with the collected objects
	FindingBytes = 4 * miB
	// CollectedDepth is the levels of nesting of a collected object
	CollectedDepth = 500
)

// The disk of `tender up`
const (
	// DiskReserve is the free space below which changes are refused
	DiskReserve = 256 * miB
	// DiskToStart is the free space below which it does not start
	DiskToStart = 32 * miB
	// UrgentEventBytes is the size of a pause, a resumption or a revocation that is still taken on a full disk
	UrgentEventBytes = 16 * kiB
)
