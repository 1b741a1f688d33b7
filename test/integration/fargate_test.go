//go:build integration

package integration

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/stackrun/stackrun/internal/proc"
	"github.com/stackrun/stackrun/test/standin"
)

// fargate stands in for ECS. It holds RunTask to ECS's documented rules and to
// the template, and runs the entry point of the task definition's image.
type fargate struct {
	*rehearsal
	running sync.WaitGroup

	mu sync.Mutex
	// fault, if set, is asked first. It reports whether it has answered.
	fault func(w http.ResponseWriter, start func()) bool
	// unpullable makes tasks fail as they do when the image is gone.
	unpullable bool
	tasks      []*task
}

type task struct {
	request object
	// view is what DescribeTasks and events say.
	view    object
	process *os.Process
}

func (f *fargate) serve() {
	f.aws.handle("RunTask", f.runTask)
	f.aws.handle("DescribeTasks", func(w http.ResponseWriter, body object) {
		f.mu.Lock()
		defer f.mu.Unlock()
		for _, task := range f.tasks {
			if task.view["taskArn"] == text(body, "tasks", 0) {
				answer(w, http.StatusOK, object{"tasks": []any{task.view}})
				return
			}
		}
		answer(w, http.StatusOK, object{"failures": []any{object{"arn": text(body, "tasks", 0), "reason": "MISSING"}}})
	})
	f.setDefinitions("ACTIVE")
	f.aws.handle("StopTask", func(w http.ResponseWriter, body object) {
		f.mu.Lock()
		defer f.mu.Unlock()
		for _, task := range f.tasks {
			if task.view["taskArn"] == body["task"] && task.process != nil {
				_ = task.process.Signal(syscall.SIGTERM)
			}
		}
		answer(w, http.StatusOK, object{})
	})
	f.t.Cleanup(func() {
		f.signal(os.Kill)
		f.running.Wait()
	})
}

func (f *fargate) setDefinitions(status string) {
	f.aws.handle("DescribeTaskDefinition", func(w http.ResponseWriter, body object) {
		if f.definition(text(body, "taskDefinition")) == nil {
			answer(w, http.StatusBadRequest, object{"__type": "ClientException"})
			return
		}
		answer(w, http.StatusOK, object{"taskDefinition": object{"status": status}})
	})
}

func (f *fargate) setFault(fault func(w http.ResponseWriter, start func()) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.fault = fault
}

// signal sends a signal to the entry point of each task that is running.
func (f *fargate) signal(signal os.Signal) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, task := range f.tasks {
		if task.process != nil {
			_ = task.process.Signal(signal)
		}
	}
}

// started returns the RunTask requests that made tasks for a run.
func (f *fargate) started(run string) (requests []object) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, task := range f.tasks {
		if strings.HasPrefix(text(task.request, "startedBy"), run) {
			requests = append(requests, task.request)
		}
	}
	return requests
}

func (f *fargate) definition(arn string) object {
	for _, id := range f.ids("ECS::TaskDefinition") {
		if f.attribute(id, "Ref") == arn {
			return f.props(id)
		}
	}
	return nil
}

// objection returns what ECS would refuse in a request, or "".
func (f *fargate) objection(request object) string {
	definition := f.definition(text(request, "taskDefinition"))
	network := at(request, "networkConfiguration", "awsvpcConfiguration")
	overrides, _ := json.Marshal(request["overrides"])
	is := func(kind, attribute string, value any) bool {
		return slices.ContainsFunc(f.ids(kind), func(id string) bool { return f.attribute(id, attribute) == value })
	}
	for objection, holds := range map[string]bool{
		"cluster":        is("ECS::Cluster", "Ref", request["cluster"]),
		"taskDefinition": definition != nil && slices.Contains(list(definition, "RequiresCompatibilities"), request["launchType"]),
		"clientToken":    regexp.MustCompile(`^[!-~]{1,64}$`).MatchString(text(request, "clientToken")),
		"startedBy":      regexp.MustCompile(`^[\w/-]{1,128}$`).MatchString(text(request, "startedBy")),
		"subnets":        is("EC2::Subnet", "Ref", at(network, "subnets", 0)),
		"securityGroups": is("EC2::SecurityGroup", "GroupId", at(network, "securityGroups", 0)),
		// With no NAT gateway, a task without one could pull nothing.
		"assignPublicIp": text(network, "assignPublicIp") == "ENABLED",
		// A company may refuse tasks that lack its tags.
		"propagateTags": text(request, "propagateTags") == "TASK_DEFINITION",
		"overrides":     len(overrides) <= 8192,
		"taskRoleArn":   is("IAM::Role", "Arn", at(request, "overrides", "taskRoleArn")),
		"container":     text(request, "overrides", "containerOverrides", 0, "name") == text(definition, "ContainerDefinitions", 0, "Name"),
	} {
		if !holds {
			return objection
		}
	}
	return ""
}

func (f *fargate) runTask(w http.ResponseWriter, request object) {
	if objection := f.objection(request); objection != "" {
		f.t.Errorf("RunTask with a bad %s: %v", objection, request)
		answer(w, http.StatusBadRequest, object{"__type": "InvalidParameterException", "message": objection})
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	var found *task
	start := func() {
		if i := slices.IndexFunc(f.tasks, func(t *task) bool { return t.request["clientToken"] == request["clientToken"] }); i >= 0 {
			if found = f.tasks[i]; fmt.Sprint(found.request) != fmt.Sprint(request) {
				f.t.Errorf("a client token was used again with other parameters: %v", request)
			}
			return
		}
		cluster := text(request, "cluster")
		found = &task{request: request, view: object{
			"taskArn": awsARN("ecs", "task/"+cluster+"/"+strings.ToLower(rand.Text())), "clusterArn": awsARN("ecs", "cluster/"+cluster),
			"startedBy": request["startedBy"], "lastStatus": "PROVISIONING",
		}}
		f.tasks = append(f.tasks, found)
		task, unpullable := found, f.unpullable
		f.running.Go(func() { f.run(task, unpullable) })
	}
	if f.fault == nil || !f.fault(w, start) {
		start()
		answer(w, http.StatusOK, object{"tasks": []any{found.view}, "failures": []any{}})
	}
}

func (f *fargate) run(task *task, unpullable bool) {
	definition := f.definition(text(task.request, "taskDefinition"))
	f.aws.record(f.prop(f.function("dispatch"), "Role"), "iam:PassRole", text(definition, "ExecutionRoleArn"), passedToECS)
	_, image, _ := strings.Cut(text(definition, "ContainerDefinitions", 0, "Image"), ".amazonaws.com/")
	if unpullable {
		image += "-gone"
	}
	end := object{"lastStatus": "STOPPED", "stoppedReason": "Essential container in task exited"}
	if code, err := f.container(task, f.registry+"/"+image); err != nil {
		end["stoppedReason"], end["containers"] = "CannotPullContainerError: "+err.Error(), []any{object{"name": "runner"}}
	} else {
		end["containers"] = []any{object{"name": "runner", "exitCode": code}}
	}
	f.mu.Lock()
	for key, value := range end {
		task.view[key] = value
	}
	event := *convert[object](f.t, object{"source": "aws.ecs", "detail-type": "ECS Task State Change", "detail": task.view})
	f.mu.Unlock()
	f.publish(event)
}

// container runs an image's entry point, and returns its exit code.
func (f *fargate) container(task *task, image string) (int, error) {
	root := filepath.Join(f.scratch, rand.Text())
	defer os.RemoveAll(root)
	settings, err := unpack(image, root)
	if err != nil {
		return 0, err
	}
	key := f.aws.key(text(task.request, "overrides", "taskRoleArn"))
	f.mu.Lock()
	arn := task.view["taskArn"]
	f.mu.Unlock()
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, object{"TaskARN": arn, "AccessKeyId": key, "SecretAccessKey": standin.SecretKey(key), "Expiration": time.Now().Add(time.Hour)})
	}))
	defer agent.Close()

	cmd := exec.Command(filepath.Join(root, settings.Entrypoint[0]), slices.Concat(settings.Entrypoint[1:], settings.Cmd)...)
	cmd.Env = append(slices.Clip(settings.Env), "HOME="+root, "TMPDIR="+root, "XDG_CONFIG_HOME="+root, "XDG_CACHE_HOME="+root,
		"AWS_REGION="+standin.Region, "AWS_ENDPOINT_URL="+f.aws.URL, "AWS_EC2_METADATA_DISABLED=true", "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true",
		"ECS_CONTAINER_METADATA_URI_V4="+agent.URL, "AWS_CONTAINER_CREDENTIALS_FULL_URI="+agent.URL)
	for _, variable := range list(task.request, "overrides", "containerOverrides", 0, "environment") {
		cmd.Env = append(cmd.Env, text(variable, "name")+"="+text(variable, "value"))
	}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = f.log, f.log, &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	f.mu.Lock()
	task.process = cmd.Process
	f.mu.Unlock()
	_ = cmd.Wait()
	// A container takes all of its processes with it.
	_ = proc.KillAll(context.Background(), "STACKRUN_ATTEMPT="+text(task.request, "startedBy"))
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}
