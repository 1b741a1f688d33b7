package setup

import (
	"context"
	"errors"

	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/secrets/passphrases"
)

func (s *Service) checkPassphrase(ctx context.Context, profile string) protocol.Finding {
	const check = "passphrase"
	switch health, err := s.Passphrases.Check(ctx, profile); {
	case err != nil:
		return protocol.Failed(check, "%v", err).Fix("Until that is mended, no run of profile %s can start.", profile)
	case health.Unmade:
		return protocol.Passed(check, "profile %s gets one with its first run", profile)
	case health.Restored:
		return protocol.Doubted(check, "that of profile %s was missing, and has been put back from %s", profile, health.Place).
			Fix("Find out what deleted it, as other secrets may be gone too.")
	case errors.Is(health.Uncopied, passphrases.ErrDiffers):
		return protocol.Failed(check, "that of profile %s differs from its copy, %s", profile, health.Place).
			Fix("Save both values first, since some stacks may need each. Then delete the one that no stack of the profile needs, and run `stackrun doctor` again.")
	case health.Uncopied != nil:
		return protocol.Doubted(check, "that of profile %s has no second copy: %v", profile, health.Uncopied).
			Fix("Mend that, and run `stackrun doctor` again to make the copy.")
	default:
		return protocol.Passed(check, "that of profile %s is set, and has a copy: %s", profile, health.Place)
	}
}
