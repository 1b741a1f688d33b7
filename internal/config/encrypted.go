package config

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// Encrypted is the secrets of a Pulumi.<stack>.yaml.
type Encrypted struct {
	Lock
	Values []SecureValue
}

// Lock names the key that a config file's or a state's secrets are encrypted with.
type Lock struct {
	// Salt is set for a passphrase's key.
	Salt string
	// Service is the URL of a key service, and EncryptedKey what it has to decrypt, in base64.
	Service, EncryptedKey string
}

// SecureValue is a ciphertext with the config key that it stands under.
type SecureValue struct{ Key, Ciphertext string }

// ReadEncrypted returns the secrets of a Pulumi.<stack>.yaml. What is wrong with the file
// is for Pulumi to say.
func ReadEncrypted(data []byte) (e Encrypted) {
	root, _ := readDocument("", data)
	if root == nil {
		return e
	}
	r := &reader{}
	for _, f := range r.entries(field{value: root}) {
		switch text := resolve(f.value).Value; f.key {
		case "encryptionsalt":
			e.Salt = text
		case "secretsprovider":
			if text != "passphrase" && text != "default" {
				e.Service = text
			}
		case "encryptedkey":
			e.EncryptedKey = text
		case "config":
			for _, entry := range r.entries(f) {
				for _, n := range ciphertexts(entry.value) {
					e.Values = append(e.Values, SecureValue{entry.key, n.Value})
				}
			}
		}
	}
	return e
}

// Reencrypted returns a Pulumi.<stack>.yaml under another passphrase's salt, with new
// ciphertexts in place of the old.
func Reencrypted(file string, data []byte, salt string, replacements map[string]string) ([]byte, error) {
	root, problem := readDocument(file, data)
	if problem != nil {
		return nil, problem
	} else if root == nil || root.Kind != yaml.MappingNode {
		return data, nil
	}
	for _, n := range ciphertexts(root) {
		if replacement, found := replacements[n.Value]; found {
			n.Value = replacement
		}
	}
	without(root, func(key string, _ *yaml.Node) bool { return slices.Contains(keyFields, key) })
	root.Content = append(root.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: "encryptionsalt"}, &yaml.Node{Kind: yaml.ScalarNode, Value: salt})
	return yaml.Marshal(root)
}

// keyFields are those with which a Pulumi.<stack>.yaml names its key.
var keyFields = []string{"encryptionsalt", "encryptedkey", "secretsprovider"}

// ciphertexts returns the value of each {secure: ...} in a node.
func ciphertexts(n *yaml.Node) (found []*yaml.Node) {
	n = resolve(n)
	if n.Kind == yaml.MappingNode && len(n.Content) == 2 && n.Content[0].Value == "secure" && n.Content[1].ShortTag() == "!!str" {
		return []*yaml.Node{resolve(n.Content[1])}
	}
	for _, child := range n.Content {
		found = append(found, ciphertexts(child)...)
	}
	return found
}

func holdsSecure(n *yaml.Node) bool { return len(ciphertexts(n)) > 0 }

// without takes entries out of a mapping.
func without(mapping *yaml.Node, drop func(key string, value *yaml.Node) bool) {
	var kept []*yaml.Node
	for pair := range slices.Chunk(mapping.Content, 2) {
		if len(pair) == 2 && !drop(pair[0].Value, pair[1]) {
			kept = append(kept, pair...)
		}
	}
	mapping.Content = kept
}
