package admission_test

import "testing"

func TestWhatDoesNotSuitPullModeIsRefusedByName(t *testing.T) {
	const unsuited = ": must not be set with spec.pullMode"
	wantRefusals(t, [][2]string{
		{cluster("pullMode: true, kubeconfigName: a"), "spec.kubeconfigName" + unsuited},
		{cluster("pullMode: true, kubeconfigKeyName: a"), "spec.kubeconfigKeyName" + unsuited},
		{cluster("pullMode: true, tokenRequestRenewalOption: {renewTokenRequestInterval: 1h}"), "spec.tokenRequestRenewalOption" + unsuited},
	})
}
