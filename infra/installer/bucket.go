package installer

import (
	"context"
	"fmt"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

const tlsOnly = `{"Version": "2012-10-17", "Statement": [{"Effect": "Deny", "Principal": "*", "Action": "s3:*",
"Resource": ["%[1]s", "%[1]s/*"], "Condition": {"Bool": {"aws:SecureTransport": "false"}}}]}`

// hasBucket fails if the name is another account's, which could then choose the functions' code.
func (i *Installer) hasBucket(ctx context.Context) (bool, error) {
	_, err := s3.NewFromConfig(i.Account.AWS).HeadBucket(ctx, &s3.HeadBucketInput{Bucket: new(i.bucket()), ExpectedBucketOwner: &i.Account.ID})
	switch {
	case status(err) == http.StatusNotFound:
		return false, nil
	case status(err) == http.StatusForbidden:
		return false, fmt.Errorf("you may not use bucket %s, or it is another account's; use credentials that may, or set another name in %s", i.bucket(), i.Release.File)
	case err != nil:
		return false, fmt.Errorf("looking for bucket %s: %w", i.bucket(), err)
	default:
		return true, nil
	}
}

// makeBucket makes the bucket of the functions' code. S3 encrypts a new bucket and blocks public access to it.
func (i *Installer) makeBucket(ctx context.Context) error {
	exists, err := i.hasBucket(ctx)
	if err != nil {
		return err
	}
	client, bucket := s3.NewFromConfig(i.Account.AWS), new(i.bucket())
	if !exists {
		input := &s3.CreateBucketInput{Bucket: bucket}
		// S3 refuses to be told its default region.
		if i.region() != "us-east-1" {
			input.CreateBucketConfiguration = &types.CreateBucketConfiguration{LocationConstraint: types.BucketLocationConstraint(i.region())}
		}
		if _, err := client.CreateBucket(ctx, input); err != nil {
			return fmt.Errorf("creating bucket %s: %w", *bucket, err)
		}
	}
	policy := fmt.Sprintf(tlsOnly, "arn:"+i.partition()+":s3:::"+*bucket)
	if _, err := client.PutBucketPolicy(ctx, &s3.PutBucketPolicyInput{Bucket: bucket, Policy: &policy}); err != nil {
		return fmt.Errorf("setting the policy of bucket %s: %w", *bucket, err)
	}
	var tags []types.Tag
	for key, value := range i.Release.Installation.Hosting.Tags {
		tags = append(tags, types.Tag{Key: &key, Value: &value})
	}
	if len(tags) == 0 {
		return nil
	}
	if _, err := client.PutBucketTagging(ctx, &s3.PutBucketTaggingInput{Bucket: bucket, Tagging: &types.Tagging{TagSet: tags}}); err != nil {
		return fmt.Errorf("tagging bucket %s: %w", *bucket, err)
	}
	return nil
}

func (i *Installer) deleteBucket(ctx context.Context) error {
	if exists, err := i.hasBucket(ctx); !exists {
		return err
	}
	client, bucket := s3.NewFromConfig(i.Account.AWS), new(i.bucket())
	for pages := s3.NewListObjectsV2Paginator(client, &s3.ListObjectsV2Input{Bucket: bucket}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return fmt.Errorf("listing bucket %s: %w", *bucket, err)
		}
		for _, object := range page.Contents {
			if _, err := client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: bucket, Key: object.Key}); err != nil {
				return fmt.Errorf("deleting %s from bucket %s: %w", aws.ToString(object.Key), *bucket, err)
			}
		}
	}
	if _, err := client.DeleteBucket(ctx, &s3.DeleteBucketInput{Bucket: bucket}); err != nil {
		return fmt.Errorf("deleting bucket %s: %w", *bucket, err)
	}
	return nil
}
