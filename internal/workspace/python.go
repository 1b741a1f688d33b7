package workspace

import "path"

func (w *walk) pythonProgram(dir string) {
	dir, ok := w.nearest(dir, "pyproject.toml", "requirements.txt")
	if !ok {
		return
	}
	w.watchIn(dir, "pyproject.toml", "requirements.txt", "uv.lock", "poetry.lock")
	w.requirements(path.Join(dir, "requirements.txt"), dir)
	if root, members := w.uvWorkspaceOf(dir); members != nil {
		w.watchIn(root, "pyproject.toml", "uv.lock")
	}
	if p := w.pyproject(dir); p != nil {
		w.pythonDependencies(dir, p.runtime)
		w.pythonDependencies(dir, p.development)
	}
}

func (w *walk) pythonPath(manifest, dir, relative string) {
	if target, ok := w.locate(manifest, dir, relative); ok {
		w.pythonLibrary(target)
	}
}

func (w *walk) pythonLibrary(dir string) {
	if !w.first("python", dir) {
		return
	}
	w.watch(dir)
	if p := w.pyproject(dir); p != nil {
		w.pythonDependencies(dir, p.runtime)
	}
	// A setup.py cannot be read without running it, but commonly reads this file.
	if w.isFile(path.Join(dir, "setup.py")) {
		w.requirements(path.Join(dir, "requirements.txt"), dir)
	}
}

func (w *walk) pythonDependencies(dir string, dependencies pythonDependencies) {
	if !w.spend(stepsToVisit * len(dependencies.requirements)) {
		return
	}
	manifest := path.Join(dir, "pyproject.toml")
	for _, relative := range dependencies.paths {
		w.pythonPath(manifest, dir, relative)
	}
	for _, requirement := range dependencies.requirements {
		if relative, ok := localRequirement(requirement); ok {
			w.pythonPath(manifest, dir, relative)
		} else {
			w.uvSource(dir, distribution(requirement))
		}
	}
}

// uvSource follows a dependency's sources: the project's own, else its workspace's.
func (w *walk) uvSource(dir, name string) {
	root, members := w.uvWorkspaceOf(dir)
	sources := w.pyproject(dir).sources[name]
	if sources == nil && members != nil {
		dir, sources = root, w.pyproject(root).sources[name]
	}
	manifest := path.Join(dir, "pyproject.toml")
	for _, source := range sources {
		switch member, isMember := members[name]; {
		case source.Path != "":
			w.pythonPath(manifest, dir, source.Path)
		case source.Workspace && isMember:
			w.pythonLibrary(member)
		case source.Workspace:
			w.warn(manifest, 0, "%s is not a member of the workspace; add its folder to tool.uv.workspace, or correct the name", name)
		}
	}
}

// uvWorkspaceOf returns the root of the workspace that a project belongs to, and
// the members' folders by name. These are nil if it belongs to none.
func (r *Repo) uvWorkspaceOf(dir string) (string, map[string]string) {
	for root := range upwards(dir) {
		p := r.pyproject(root)
		if p == nil || len(p.members) == 0 || !r.spend(stepsToMatch*len(p.members)) || root != dir && !isMember(root, dir, p.members) {
			continue
		}
		return root, r.uvSpaces.get(root, func() map[string]string {
			members := map[string]string{p.name: root}
			for _, member := range r.members(root, "pyproject.toml", p.members) {
				if m := r.pyproject(member); m != nil {
					members[m.name] = member
				}
			}
			return members
		})
	}
	return "", nil
}
