package wire

// HeardPrefix, and then the subject on the user's own server, is where a listener stores an event.
const HeardPrefix = "tender.event.heard."

// ExtensionSubscription is set by a listener to the subject that it subscribed to, which may have wildcards.
const ExtensionSubscription = "natssubscription"
