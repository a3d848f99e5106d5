package pattern

// byteSet has one bit for each byte.
type byteSet [4]uint64

// classes are the sets such as %d, and under the capital letter their opposites.
var classes = func() map[byte]byteSet {
	sets := map[byte]byteSet{}
	for letter, bounds := range map[byte]string{
		'a': "azAZ", 'c': "\x00\x1f\x7f\x7f", 'd': "09", 'l': "az", 'p': "!/:@[`{~",
		's': "\t\r  ", 'u': "AZ", 'w': "azAZ09", 'x': "afAF09", 'z': "\x00\x00",
	} {
		sets[letter], sets[letter-'a'+'A'] = spans(bounds), spans(bounds).inverse()
	}
	return sets
}()

// spans makes a set from pairs of a first and a last byte.
func spans(bounds string) byteSet {
	var set byteSet
	for i := 0; i < len(bounds); i += 2 {
		for b := int(bounds[i]); b <= int(bounds[i+1]); b++ {
			set[b/64] |= 1 << (b % 64)
		}
	}
	return set
}

func (s byteSet) has(b byte) bool { return s[b/64]&(1<<(b%64)) != 0 }

func (s byteSet) inverse() byteSet { return byteSet{^s[0], ^s[1], ^s[2], ^s[3]} }

func (s byteSet) union(t byteSet) byteSet {
	return byteSet{s[0] | t[0], s[1] | t[1], s[2] | t[2], s[3] | t[3]}
}
