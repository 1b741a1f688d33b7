package schema

import (
	"encoding/json"

	"github.com/stackrun/stackrun/internal/config"
)

// Stacks returns the schema of stackrun.yaml.
func Stacks() *Schema {
	settings := settingKeys()
	names := keyOr(config.DefaultStack, "One Pulumi stack or a list: prod, org/prod or org/project/prod.", list(text()))
	entry := object(join(settings, Keys{"stack": names, "stacks": names}))
	return file("stackrun.yaml", Keys{
		"defaults": key("Settings for every stack.", entry),
		"presets":  key("Settings for every stack of a name, such as prod. They override the defaults.", named(object(settings))),
		"stacks":   key("The stacks that a push deploys. An entry overrides its preset and the defaults.", list(entry)),
	}, "stacks")
}

// settingKeys returns the keys of config's table of settings.
func settingKeys() Keys {
	keys, forms := Keys{}, ownForms()
	for _, setting := range config.Settings() {
		value := setting.Value
		form, fallback := forms[setting.Key], raw(value.Default)
		switch value.Form {
		case config.TextForm:
			form = text()
		case config.ListForm:
			form = list(text())
		case config.BooleanForm:
			form, fallback = boolean(), json.RawMessage(value.Default)
		case config.IntegerForm:
			form, fallback = integer(value.Least, value.Most), json.RawMessage(value.Default)
		case config.DurationForm:
			form = duration()
		case config.ChoiceForm:
			form = oneOf(value.Choices...)
		case config.OwnForm:
		}
		keys[setting.Key] = key(setting.Doc, form)
		if value.Default != "" {
			keys[setting.Key].Default = fallback
		}
	}
	return keys
}

// ownForms spells out the settings that have [config.OwnForm].
func ownForms() Keys {
	variable := either(&Schema{Type: Types{"string", "number", "boolean"}}, secret(),
		reference("secretFile", "The name of a secret to put in a file. The variable holds the file's path."))
	commands := func(when string) *Schema { return key("Shell commands to run "+when+".", list(text())) }
	timed := Keys{
		"schedule": key(`A cron expression: minute, hour, day, month and weekday, as in "0 6 * * 1-5".`, text()),
		"timezone": key("An IANA time zone, such as Europe/Berlin, in place of UTC.", text()),
	}
	return Keys{
		"passphrase":  secret(),
		"tags":        named(&Schema{Type: Types{"string", "number", "boolean"}}),
		"config":      named(either(secret(), &Schema{Type: Types{"string", "number", "boolean", "array", "object"}})),
		"env":         named(variable),
		"installEnv":  named(variable),
		"files":       named(secret()),
		"approvers":   approvers(),
		"policy":      policy(nil),
		"promoteFrom": {Type: Types{"string", "number", "null"}},
		"hooks": object(Keys{
			string(config.BeforeInstall): commands("before dependencies are installed"),
			string(config.AfterInstall):  commands("after dependencies are installed"),
			string(config.BeforePlan):    commands("before a plan"),
			string(config.AfterPlan):     commands("after a plan"),
			string(config.BeforeApply):   commands("before an apply"),
			string(config.AfterApply):    commands("after an apply"),
			string(config.BeforeDestroy): commands("before a destroy"),
			string(config.AfterDestroy):  commands("after a destroy"),
		}),
		"drift": object(join(timed, Keys{
			"action": keyOr(config.DriftDetect, "Whether drift is only reported, taken into the state, or undone.",
				oneOf(config.DriftDetect, config.DriftRefresh, config.DriftRevert)),
			"ignore": key("Patterns of property paths whose drift does not count.", list(text())),
		}), "schedule"),
		"schedules": list(object(join(timed, Keys{
			"operation": key("The operation to start.", oneOf(config.ScheduledOperations...)),
		}), "schedule", "operation")),
		"windows": list(object(join(timed, Keys{
			"duration": key("How long the window stays open. From 1m to 31d.", duration()),
		}), "schedule", "duration")),
	}
}
