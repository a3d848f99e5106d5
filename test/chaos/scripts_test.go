package chaos

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// What DryRun, OneTime and the like leave on a cluster depends on what was deployed when they came. So each has a profile
// of its own, which follows a script: one step in each round, at a random moment among the faults.

// management is the cluster that is registered a second time, as the management cluster. That makes the two twins.
const management = "c"

// sharedPrefix begins the names of the objects that the workers of several clusters write.
const sharedPrefix = "shared-"

// scripted is one run through a script.
type scripted struct {
	// name is that of the profile, of its source and of its one object.
	name string
	// only, if set, is the one cluster on which the object lands.
	only string
	// value is what the object must have, or 0 if it must not exist. Source is what the profile's source says.
	value, source int
}

// step changes what is wanted, and sends the edit.
type step func(r *run, s *scripted)

type script struct {
	name  string
	steps []step
}

const everywhere = "clusterSelector: {matchLabels: {env: test}}"

var scripts = []script{
	{"dry-run", []step{deploy(everywhere), reviseInVain("syncMode: DryRun"), deploy(everywhere), remove}},
	{"one-time", []step{deploy(everywhere, "syncMode: OneTime"), reviseInVain("syncMode: OneTime"), deploy(everywhere), remove}},
	{"leave", []step{deploy(everywhere, "stopMatchingBehavior: LeavePolicies"), removeInVain, deploy(everywhere), remove}},
	{"tier", []step{deploy(everywhere), outrank, remove}},
	{"approval", []step{deploy(everywhere), mistypeSelector, remove}},
	{"foreign", []step{deploy(everywhere), giveAway}},
	{sharedPrefix + "twin", []step{deployOnTwins, narrow("default/"+management, "Remote"), remove}},
	{sharedPrefix + "local", []step{deployLocal, narrow("default/a", "Local"), remove}},
}

// nextSteps returns the next step of each script, in any order. A script that has ended starts again under a new name.
func (r *run) nextSteps() (steps []func()) {
	for _, each := range scripts {
		at := r.rounds % len(each.steps)
		name := fmt.Sprint(each.name, "-", r.rounds-at)
		if at == 0 {
			r.scripted[name] = &scripted{name: name}
		}
		steps = append(steps, func() { each.steps[at](r, r.scripted[name]) })
	}
	r.rounds++
	r.flagDice.Shuffle(len(steps), func(i, k int) { steps[i], steps[k] = steps[k], steps[i] })
	return steps
}

// applying sends a profile and its source.
func (s *scripted) applying(about, profile, target string, spec ...string) edit {
	source := bundle{name: profile, objects: map[string]int{s.name: s.source}}
	document := fmt.Sprintf("{apiVersion: config.projectsveltos.io/v1beta1, kind: ClusterProfile, metadata: {name: %s, labels: {id: %[1]s, script: %s}}, "+
		"spec: {policyRefs: [{kind: ConfigMap, namespace: default, name: %[1]s, deploymentType: %[3]s}], %s}}", profile, s.name, target, strings.Join(spec, ", "))
	return edit{about: about + " " + s.name, args: []string{"apply", "-f", "-"}, stdin: source.source() + "---\n" + document}
}

func pruning(about, selector string) edit {
	return edit{about: about, args: []string{"apply", "-f", "-", "--prune", "-l", selector, "--yes"}, stdin: unusedDocument}
}

func clusterRefs(paths ...string) string {
	var refs []string
	for _, path := range paths {
		namespace, name, _ := strings.Cut(path, "/")
		refs = append(refs, fmt.Sprintf("{apiVersion: lib.projectsveltos.io/v1beta1, kind: SveltosCluster, namespace: %s, name: %s}", namespace, name))
	}
	return "clusterRefs: [" + strings.Join(refs, ", ") + "]"
}

func (s *scripted) revise(r *run) {
	s.source = r.next()
	s.value = s.source
}

func deploy(spec ...string) step {
	return func(r *run, s *scripted) {
		s.revise(r)
		r.send(s.applying("deploy", s.name, "Remote", spec...))
	}
}

func deployOnTwins(r *run, s *scripted) {
	s.only = management
	deploy(clusterRefs("default/"+management, "mgmt/mgmt"))(r, s)
}

func deployLocal(r *run, s *scripted) {
	s.only = management
	s.revise(r)
	r.send(s.applying("deploy", s.name, "Local", clusterRefs("default/a", "default/"+management))) // An agent refuses Local.
}

// reviseInVain edits the source in a mode that must keep the edit from the clusters.
func reviseInVain(mode string) step {
	return func(r *run, s *scripted) {
		s.source = r.next()
		r.send(s.applying("revise, with "+mode+",", s.name, "Remote", everywhere, mode))
	}
}

// narrow takes the profile off all clusters but one, which must keep the object that they share.
func narrow(cluster, target string) step {
	return func(r *run, s *scripted) { r.send(s.applying("narrow", s.name, target, clusterRefs(cluster))) }
}

func remove(r *run, s *scripted) {
	s.value = 0
	removeInVain(r, s)
}

// removeInVain deletes the profile, and the object must stay.
func removeInVain(r *run, s *scripted) { r.send(pruning("remove "+s.name, "script="+s.name)) }

// outrank has a profile of a lower tier take the object over. The loser goes only then, since no wait ends with a conflict.
func outrank(r *run, s *scripted) {
	s.revise(r)
	r.send(s.applying("outrank", s.name+"-rival", "Remote", everywhere, "tier: 50"))
	r.closing = append(r.closing, func() {
		for _, w := range r.recorders {
			r.must(persist(r.t.Context(), func() error {
				object, err := w.Client.CoreV1().ConfigMaps(namespace).Get(r.t.Context(), s.name, metav1.GetOptions{})
				if err == nil && object.Data["value"] != fmt.Sprint(s.value) {
					err = fmt.Errorf("the lower tier has not taken %s over on %s", s.name, w.Name)
				}
				return err
			}))
		}
		r.send(pruning("remove the loser "+s.name, "id="+s.name))
	})
}

// mistypeSelector makes a mass removal. The object must stay until that is approved, at the end of the round.
func mistypeSelector(r *run, s *scripted) {
	r.send(s.applying("mistype the selector of", s.name, "Remote", "clusterSelector: {matchLabels: {env: tset}}"))
	r.closing = append(r.closing, func() {
		s.value = 0
		r.send(approval)
	})
}

var approval = edit{about: "approve", args: []string{"approve", "--all", "--yes"}}

// giveAway takes Tender's marks off the object, as another team would, and deletes the profile.
func giveAway(r *run, s *scripted) {
	for _, w := range r.recorders {
		objects := w.Client.CoreV1().ConfigMaps(namespace)
		object, err := objects.Get(r.t.Context(), s.name, metav1.GetOptions{})
		r.must(err)
		object.Labels, object.Annotations = nil, nil
		_, err = objects.Update(r.t.Context(), object, metav1.UpdateOptions{})
		r.must(err)
	}
	removeInVain(r, s)
}

// addScripted adds what the scripts want on a cluster.
func (w *world) addScripted(to wish, cluster string) {
	for name, s := range w.scripted {
		if s.value != 0 && (s.only == "" || s.only == cluster) {
			to.objects[name] = wanted{s.value, name}
			to.needs[name] = []string{}
		}
	}
}
