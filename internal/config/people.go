package config

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// Person is everything that one person is called.
type Person struct {
	// Names are the addresses with which they sign in or commit, and the names on their tokens.
	Names []string
	// Logins go by the name of a Git host. An empty list says that they have no account there.
	Logins map[string][]string
}

// Account is the name under which someone acts.
type Account struct {
	Name string
	// OnHost is true for a login on the repository's Git host. Anyone may be able to register
	// one, so it is never taken for a name of another kind.
	OnHost bool
}

// People tells who is who in one repository. The zero value knows nobody.
type People struct {
	all  map[string]Person
	host Host
}

// PeopleOf returns the installation's people, with their logins on a repository's host.
func (in *Installation) PeopleOf(repository string) People {
	if in == nil {
		return People{}
	}
	listed, _ := in.Repository(repository)
	return People{in.People, in.Hosts[listed.Host]}
}

// sameName is not EqualFold, which takes the Kelvin sign for a k.
func sameName(a, b string) bool { return lowerASCII(a) == lowerASCII(b) }

// All returns everyone, sorted.
func (p People) All() []string { return slices.Sorted(maps.Keys(p.all)) }

func (p People) logins(person string) []string { return p.all[person].Logins[p.host.Name] }

func (p People) names(person string) []string {
	return slices.Concat([]string{person}, p.all[person].Names, p.logins(person))
}

// Find returns whose account it is, or "".
func (p People) Find(a Account) string {
	names, spellings := p.names, []string{a.Name, path.Base(a.Name)}
	if a.OnHost {
		names, spellings = p.logins, spellings[:1]
	}
	for _, spelling := range spellings {
		for person := range p.all {
			if slices.ContainsFunc(names(person), func(name string) bool { return sameName(name, spelling) }) {
				return person
			}
		}
	}
	return ""
}

// Same reports whether two accounts may be one person's. Where either is not listed, that
// is a guess from their spelling.
func (p People) Same(a, b Account) bool {
	if personA, personB := p.Find(a), p.Find(b); personA != "" && personB != "" {
		return personA == personB
	}
	return SamePerson(a.Name, b.Name)
}

// Means reports whether a name that someone has typed stands for the one under which a person acts,
// on any Git host or here. A whole path, such as a role's, stands only for itself and its person.
func (p People) Means(typed, name string) bool {
	person := p.Find(Account{Name: typed})
	for _, logins := range p.all[person].Logins {
		if slices.ContainsFunc(logins, func(login string) bool { return sameName(login, name) }) {
			return true
		}
	}
	if person == "" && strings.Contains(typed, "/") {
		return strings.HasSuffix("/"+lowerASCII(name), "/"+lowerASCII(typed))
	}
	return p.Same(Account{Name: typed}, Account{Name: name})
}

// Includes reports whether an account is among some approvers. Any of a listed person's
// names stands for all of their accounts, and for nobody else's.
func (p People) Includes(approvers Approvers, a Account) bool {
	person := p.Find(a)
	return len(approvers.Users) == 0 || slices.ContainsFunc(approvers.Users, func(user string) bool {
		if meant := p.Find(Account{Name: user}); meant != "" {
			return meant == person
		}
		return sameName(user, a.Name) || sameName(user, path.Base(a.Name))
	})
}

// Among reports whether a person may be one of some authors, who go by logins and addresses.
func (p People) Among(person string, authors []string) bool {
	return slices.ContainsFunc(authors, func(author string) bool {
		return slices.ContainsFunc(p.names(person), func(name string) bool { return p.Same(Account{Name: name}, Account{Name: author}) })
	})
}

// Identify returns whose account it is, or says why some rules cannot tell it from
// another approver's or from an author's.
func (p People) Identify(a Account, rules ...Approvers) (string, error) {
	person := p.Find(a)
	_, hasLogins := p.all[person].Logins[p.host.Name]
	switch {
	case person == "" && a.OnHost:
		return "", fmt.Errorf("count and notAuthor have to know who %s is; the operator can add that login on host %s under `people` in the installation file", a.Name, p.host.Name)
	case person == "":
		return "", fmt.Errorf("count and notAuthor have to know who %s is; the operator can add that name under `people` in the installation file", a.Name)
	case ExcludesAuthors(rules) && p.host.Name != "" && !hasLogins:
		return "", fmt.Errorf("notAuthor has to know %s's login on host %s; the operator can add it under `people` in the installation file, or write [] if there is none", person, p.host.Name)
	default:
		return person, nil
	}
}

// check says why some rules, which hold together, cannot be enforced, or returns nil.
func (p People) check(rules ...Approvers) error {
	switch {
	case !CountsPeople(rules):
		return nil
	case ExcludesAuthors(rules) && p.host.Type == PlainGit:
		return fmt.Errorf("notAuthor cannot be enforced on host %s, as a plain Git host does not say who wrote a commit; remove notAuthor, or give the host the type of its product", p.host.Name)
	}
	for _, rule := range rules {
		for _, user := range rule.Users {
			if _, err := p.Identify(Account{Name: user}, rules...); err != nil {
				return err
			}
		}
		if able := len(p.Able(rule, rules)); able < rule.Needs() {
			return fmt.Errorf("approvers has a count of %d, but `people` in the installation file lists %d who could approve, with their logins; list more people, or lower count", rule.Needs(), able)
		}
	}
	return nil
}

// Able returns the people on one list of approvers whom all the rules can identify.
func (p People) Able(list Approvers, rules []Approvers) []string {
	return slices.DeleteFunc(p.All(), func(person string) bool {
		_, err := p.Identify(Account{Name: person}, rules...)
		return err != nil || !p.Includes(list, Account{Name: person})
	})
}

// people reads the installation's people, and refuses a name that would stand for two of them.
func (r *reader) people(f field, hosts map[string]Host) map[string]Person {
	all := map[string]Person{}
	// holders go by name, and then by the host that it is a login on, or "".
	holders := map[string]map[string]string{}
	claim := func(person, host string) func(string) (string, error) {
		return func(written string) (string, error) {
			name, err := checkUser(written)
			if err != nil {
				return "", err
			}
			key := lowerASCII(name)
			for _, where := range slices.Sorted(maps.Keys(holders[key])) {
				if other := holders[key][where]; other != person && (where == host || where == "" || host == "") {
					return "", fmt.Errorf("%s stands for both %s and %s; give each name to one person", name, other, person)
				}
			}
			if holders[key] == nil {
				holders[key] = map[string]string{}
			}
			holders[key][host] = person
			return name, nil
		}
	}
	for _, entry := range r.entries(f) {
		name, err := claim(entry.key, "")(entry.key)
		if err == nil && name != entry.key {
			err = errors.New("write a person's name without @")
		}
		if err != nil {
			r.fail(entry.line, "%v", err)
		}
		person := Person{Logins: map[string][]string{}}
		r.object(entry, fields{
			"names": func(f field) { person.Names = r.list(f, claim(entry.key, "")) },
			"logins": func(f field) {
				for _, on := range r.entries(f) {
					if _, known := hosts[on.key]; !known {
						r.fail(on.line, "unknown host %q; logins go by the names under hosts: %s", clip(on.key), strings.Join(slices.Sorted(maps.Keys(hosts)), ", "))
					}
					person.Logins[on.key] = r.list(on, claim(entry.key, on.key))
				}
			},
		})
		all[entry.key] = person
	}
	return all
}

// RepositoriesOf returns the repositories that may use a profile.
func (in *Installation) RepositoriesOf(profile string) (names []string) {
	for _, repository := range in.Repositories {
		if matchesAny(in.Profiles[profile].Repositories, repository.Name) {
			names = append(names, repository.Name)
		}
	}
	return names
}

// CheckApprovers says why a stack's approvers and its profile's cannot be enforced in a repository, or returns nil.
func (in *Installation) CheckApprovers(repository string, s Stack) error {
	if in == nil {
		return nil
	}
	return in.PeopleOf(repository).check(s.Approval.Approvers, in.Profiles[s.Profile].Approval.Approvers)
}

// checkApprovers refuses a profile's rule that cannot be enforced in one of its repositories.
func (r *reader) checkApprovers(in *Installation, profiles field) {
	for _, entry := range r.entries(profiles) {
		for _, repository := range in.RepositoriesOf(entry.key) {
			if err := in.CheckApprovers(repository, Stack{Profile: entry.key}); err != nil {
				r.fail(entry.line, "the approvers of profile %s: %v", entry.key, err)
				break
			}
		}
	}
}
