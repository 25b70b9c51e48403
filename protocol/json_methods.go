package protocol

// These are the types that other packages hold in values of their own. Their
// methods keep unknown fields when such a value goes through encoding/json.
// Each plain type is the same struct without the methods.
type (
	plainMessage           Message
	plainSpec              Spec
	plainState             State
	plainCatalog           Catalog
	plainStream            Stream
	plainConfiguredCatalog ConfiguredCatalog
	plainConfiguredStream  ConfiguredStream
	plainRecordMeta        RecordMeta
	plainChange            Change
	plainErrorTrace        ErrorTrace
)

// MarshalJSON writes Extra beside the known fields.
func (m Message) MarshalJSON() ([]byte, error) { return marshalWithExtra(plainMessage(m)) }

// UnmarshalJSON keeps unknown fields in Extra.
func (m *Message) UnmarshalJSON(b []byte) error { return Unmarshal(b, (*plainMessage)(m)) }

// MarshalJSON writes Extra beside the known fields.
func (s Spec) MarshalJSON() ([]byte, error) { return marshalWithExtra(plainSpec(s)) }

// UnmarshalJSON keeps unknown fields in Extra.
func (s *Spec) UnmarshalJSON(b []byte) error { return Unmarshal(b, (*plainSpec)(s)) }

// MarshalJSON writes Extra beside the known fields.
func (s State) MarshalJSON() ([]byte, error) { return marshalWithExtra(plainState(s)) }

// UnmarshalJSON keeps unknown fields in Extra.
func (s *State) UnmarshalJSON(b []byte) error { return Unmarshal(b, (*plainState)(s)) }

// MarshalJSON writes Extra beside the known fields.
func (c Catalog) MarshalJSON() ([]byte, error) { return marshalWithExtra(plainCatalog(c)) }

// UnmarshalJSON keeps unknown fields in Extra.
func (c *Catalog) UnmarshalJSON(b []byte) error { return Unmarshal(b, (*plainCatalog)(c)) }

// MarshalJSON writes Extra beside the known fields.
func (s Stream) MarshalJSON() ([]byte, error) { return marshalWithExtra(plainStream(s)) }

// UnmarshalJSON keeps unknown fields in Extra.
func (s *Stream) UnmarshalJSON(b []byte) error { return Unmarshal(b, (*plainStream)(s)) }

// MarshalJSON writes Extra beside the known fields.
func (c ConfiguredCatalog) MarshalJSON() ([]byte, error) {
	return marshalWithExtra(plainConfiguredCatalog(c))
}

// UnmarshalJSON keeps unknown fields in Extra.
func (c *ConfiguredCatalog) UnmarshalJSON(b []byte) error {
	return Unmarshal(b, (*plainConfiguredCatalog)(c))
}

// MarshalJSON writes Extra beside the known fields.
func (s ConfiguredStream) MarshalJSON() ([]byte, error) {
	return marshalWithExtra(plainConfiguredStream(s))
}

// UnmarshalJSON keeps unknown fields in Extra.
func (s *ConfiguredStream) UnmarshalJSON(b []byte) error {
	return Unmarshal(b, (*plainConfiguredStream)(s))
}

// MarshalJSON writes Extra beside the known fields.
func (m RecordMeta) MarshalJSON() ([]byte, error) { return marshalWithExtra(plainRecordMeta(m)) }

// UnmarshalJSON keeps unknown fields in Extra.
func (m *RecordMeta) UnmarshalJSON(b []byte) error { return Unmarshal(b, (*plainRecordMeta)(m)) }

// MarshalJSON writes Extra beside the known fields.
func (c Change) MarshalJSON() ([]byte, error) { return marshalWithExtra(plainChange(c)) }

// UnmarshalJSON keeps unknown fields in Extra.
func (c *Change) UnmarshalJSON(b []byte) error { return Unmarshal(b, (*plainChange)(c)) }

// MarshalJSON writes Extra beside the known fields.
func (t ErrorTrace) MarshalJSON() ([]byte, error) { return marshalWithExtra(plainErrorTrace(t)) }

// UnmarshalJSON keeps unknown fields in Extra.
func (t *ErrorTrace) UnmarshalJSON(b []byte) error { return Unmarshal(b, (*plainErrorTrace)(t)) }
