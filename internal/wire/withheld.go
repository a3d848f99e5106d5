package wire

// Unnamed is the identity of an object whose name may come from a Secret, as it may be shown.
func (id ObjectID) Unnamed() ObjectID { return ObjectID{Group: id.Group, Kind: id.Kind, Name: "***"} }
