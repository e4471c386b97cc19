# Flux tries inProgress, failed and current in that order. If none is true, it goes on waiting.
# One poll that says failed or current ends its wait, so in doubt they must both be false.
- op: add
  path: /spec/healthCheckExprs
  value:
    - apiVersion: argoproj.io/v1alpha1
      kind: Rollout
      inProgress: |
        string(status.?observedGeneration.orValue('')) != string(metadata.generation) ||
        has(spec.workloadRef) &&
          metadata.?annotations[?'rollout.argoproj.io/workload-generation'].orValue('') !=
            status.?workloadObservedGeneration.orValue('') ||

        // Just after a second image, Argo raises observedGeneration and still reports the last
        // hold. That pause began before the revision, whose time is in managedFields as long as
        // Argo has written no other annotation.
        metadata.?managedFields.orValue([]).exists(numbered, has(numbered.time) &&
          numbered.?fieldsV1[?'f:metadata'][?'f:annotations'].orValue({}).filter(key, key != '.') ==
            ['f:rollout.argoproj.io/revision'] &&
        metadata.managedFields.exists(reported, has(reported.time) &&
          reported.manager == numbered.manager && reported.?subresource.orValue('') == 'status' &&
        status.?conditions.orValue([]).exists(progress,
          progress.type == 'Progressing' && progress.reason == 'RolloutPaused' &&
          // By Argo's clock, not the API server's, and less a second for rounding.
          [timestamp(progress.lastUpdateTime) - duration('1s') -
            (timestamp(reported.time) - timestamp(numbered.time))].all(revised,
            status.conditions.exists(c, c.type == 'Paused' && c.status == 'True' &&
              timestamp(c.lastTransitionTime) < revised) &&
            status.?pauseConditions.orValue([]).exists(p, timestamp(p.startTime) < revised)))))
      failed: |
        // Argo's phase still tells of an abort just after a retry or a revert.
        [status.?conditions.orValue([]).map(c, c.reason)].all(reasons,
          status.?phase.orValue('') == 'Degraded' &&
          (!('RolloutAborted' in reasons) || 'InvalidSpec' in reasons)) ||
        status.?pauseConditions.orValue([]).exists(p, p.reason.startsWith('Inconclusive')) ||
        spec.?paused.orValue(false) && status.?stableRS != status.?currentPodHash ||

        // An abort in the year 2999 is steppin's, and keeps a version down. It is a failure once
        // steppin has judged this commit. With a marker, the RolloutPin reports it.
        status.?abortedAt.orValue('') == '2999-01-01T00:00:00Z' &&
        [metadata.?annotations.orValue({})].all(notes,
        [notes[?'steppin.dev/clearance'].orValue('')].all(clearance,
          !('steppin.dev/marker' in notes) && notes[?'steppin.dev/suspend'].orValue('') != 'true' &&
          clearance.startsWith('hash=' + status.currentPodHash + ' revision=' +
            notes[?'rollout.argoproj.io/revision'].orValue('') + ' ') &&
          clearance.endsWith(' for=' + notes[?'steppin.dev/approved'].orValue('') + '|' +
            notes[?'steppin.dev/retry'].orValue('')) &&
          (clearance.split(' for=')[0].contains(status.currentPodHash + '@0,') &&
            !['pauseAtStep', 'pauseAt', 'approved'].exists(key,
              notes[?('steppin.dev/' + key)].orValue('').matches('^[[:space:]]*(?i)now([^A-Za-z]|$)')) ||
          !has(spec.workloadRef) &&
            notes[?'steppin.dev/forImages'].orValue('').split(',').exists(image, image.trim() != '' &&
              !(spec.template.spec.containers + spec.template.spec.?initContainers.orValue([]))
                .exists(container, container.image == image.trim()))))) ||

        // Just after a fix it is the other way round: only status.abort is left.
        status.?abort.orValue(false) && status.?abortedAt.orValue('') != '2999-01-01T00:00:00Z' &&
        (status.?phase.orValue('') == 'Degraded' || !has(status.abortedAt)) &&
        [metadata.?annotations.orValue({})].all(notes,
          notes[?'steppin.dev/suspend'].orValue('') == 'true' ||
          // A companion's retry token is out of sight, so its RolloutPin reports the abort.
          (!('steppin.dev/marker' in notes) ||
            ['pauseAtStep', 'pauseAt', 'forImages'].exists(key, ('steppin.dev/' + key) in notes)) &&
          // steppin has yet to answer a token that the clearance does not repeat.
          (!('steppin.dev/clearance' in notes) ||
            notes['steppin.dev/clearance'].endsWith(' for=' +
              notes[?'steppin.dev/approved'].orValue('') + '|' +
              notes[?'steppin.dev/retry'].orValue(''))) &&
          // It repeats the token a write before it retries, so the abort must be the later one too.
          !metadata.?managedFields.orValue([]).exists(writer, has(writer.time) &&
            writer.?fieldsV1[?'f:metadata'][?'f:annotations'][?'f:steppin.dev/retry'].hasValue() &&
            has(status.abortedAt) && timestamp(writer.time) > timestamp(status.abortedAt)))
      current: |
        !status.?abort.orValue(false) && status.?phase.orValue('') != 'Degraded' &&

        // Flux has no cel.bind, so [value].all(name, ...) names a value.
        // steppin must have judged this release's approval, and any earlier abort.
        [metadata.?annotations.orValue({})].all(notes,
        [notes[?'steppin.dev/clearance'].orValue('')].all(clearance,
        [clearance.startsWith('hash=' + status.?currentPodHash.orValue('') + ' revision=' +
          notes[?'rollout.argoproj.io/revision'].orValue('') + ' ')
          ? clearance.split(' for=')[0] : ''].all(judged,
        [status.?stableRS == status.?currentPodHash].all(stable,
          notes[?'steppin.dev/suspend'].orValue('') == 'true' ||
          !('steppin.dev/approved' in notes) && (stable || clearance == '') ||
          clearance.endsWith(' for=' + notes[?'steppin.dev/approved'].orValue('') + '|' +
            notes[?'steppin.dev/retry'].orValue('')) &&
          !judged.contains(' approval=Invalid ') &&
          (stable || judged != '' && !judged.contains(' approval=TemplateNotApproved ') &&
            !judged.contains(status.currentPodHash + '@0,')))))) &&

        // Just after an edit of the template or the steps, Argo may still report the last hold.
        // The marker says which revision and which generation that hold was for.
        [metadata.?annotations.orValue({})].all(notes,
        [notes[?'steppin.dev/marker'].orValue('')].all(marker,
        [notes[?'rollout.argoproj.io/revision'].orValue('')].all(revision,
          status.?stableRS == status.?currentPodHash ||
          (!marker.matches('"revision":"[0-9]{1,9}"') || !revision.matches('^[0-9]{1,9}$') ||
            int(revision) <= int(marker.split('"revision":"')[1].split('"')[0])) &&
          (!marker.contains('"generation":"') ||
            marker.contains('"generation":"' + string(metadata.generation) + '"'))))) &&

        [metadata.?annotations.orValue({})].all(notes,
        [notes[?'steppin.dev/marker'].orValue('')].all(marker,
        [notes[?'steppin.dev/forImages'].orValue('').split(',').map(image, image.trim())
          .filter(image, image != '')].all(images,
        [status.?pauseConditions.orValue([]).map(p, p.reason)].all(pauses,
        [spec.?replicas.orValue(1)].all(wanted,
        // Two Services need a router too. If none is named, Argo reports no weight.
        [spec.strategy.?canary.orValue({})].map(canary, has(canary.trafficRouting) && (
          canary.trafficRouting.exists(field,
            !(field in ['maxTrafficWeight', 'managedRoutes', 'plugins'])) ||
          size(canary.trafficRouting.?plugins.orValue({})) > 0 || has(canary.pingPong) ||
          canary.?stableService.orValue('') != '' && canary.?canaryService.orValue('') != ''
        )).all(routed,
        [status.?updatedReplicas.orValue(0)].all(updated,
        [has(spec.strategy.blueGreen)].all(blueGreen,
        // Finished, or blue/green at promote.
        [has(status.stableRS) && status.?stableRS == status.?currentPodHash].all(stable,

        // The pin in the annotations and the one in the marker: each a value, and its images.
        [notes[?'steppin.dev/suspend'].orValue('') == 'true' ? [] :
          ('steppin.dev/approved' in notes && notes[?'steppin.dev/clearance'].orValue('').startsWith(
              'hash=' + status.?currentPodHash.orValue('') + ' revision=' +
              notes[?'rollout.argoproj.io/revision'].orValue('') + ' approval=InForce ')
            ? [[notes['steppin.dev/approved'].replace(',', ' ').replace('\n', ' ').replace('\t', ' ')
                  .trim().split(' ')[0], 'some']]
            : ['pauseAtStep', 'pauseAt', 'forImages'].exists(key, ('steppin.dev/' + key) in notes)
            // An empty value stands for any pin that is invalid whatever its value.
            ? [[(blueGreen ? 'steppin.dev/pauseAtStep' : 'steppin.dev/pauseAt') in notes ||
                'steppin.dev/forImages' in notes && size(images) == 0 ? ''
                : notes[?'steppin.dev/pauseAtStep'].or(notes[?'steppin.dev/pauseAt'])
                    .orValue('end').trim(),
                images.join(',')]]
            : []) +
          ('steppin.dev/marker' in notes
            ? [[marker.startsWith('{"pin":"') ? marker.split('"')[3] : '',
                marker.contains('"forImages":["') ? 'some' : '']]
            : [])].all(pins,

        (stable
          ? (status.?phase.orValue('') == 'Healthy' || spec.?paused.orValue(false)) &&
            updated == wanted && !('StepPinned' in pauses) &&
            status.?canary.?weights.?canary.?weight.orValue(0) == 0 &&
            // That weight may be from before the Services changed sides.
            ['canary', 'stable'].all(side, status.stableRS ==
              status.?canary.?weights[?side].?podTemplateHash.orValue(status.stableRS))

          // In flight, the pin must count for this version.
          : size(pins) > 0 && !status.?promoteFull.orValue(false) &&
            // A Rollout does not say whose pods are unavailable, so each side must spare them all.
            [status.?replicas.orValue(0) - status.?availableReplicas.orValue(0)].all(missing,
              blueGreen || missing == 0 ||
              spec.strategy.?canary.?replicaProgressThreshold.?value.orValue(-1) >= 0 &&
              [spec.strategy.canary.replicaProgressThreshold].all(least,
              [updated, status.?replicas.orValue(0) - updated].all(side, side == 0 ||
                (side - missing) * 100 >= least.value * (least.type == 'Percent' ? side : 100)))) &&
            (marker == '' ||
              marker.contains('"hash":"' + status.?currentPodHash.orValue('') + '"')) &&
            // Just after a second image, Argo's status is still about the marker's images.
            (images + (marker.contains('"forImages":["')
              ? marker.split('"forImages":["')[1].split('"]')[0].split('","') : [])
            ).all(image, has(spec.workloadRef)
              ? marker.split('"onlyImages"')[0].contains('"' + image + '"')
              : (spec.template.spec.containers + spec.template.spec.?initContainers.orValue([]))
                  .exists(container, container.image == image))) &&

        // Each pin must be valid, and a release in flight must rest on it.
        pins.all(pin,
        [pin[0].lowerAscii()].all(word,
          (word != 'now' || pin[1] != '') && (blueGreen

          ? (!spec.strategy.blueGreen.?autoPromotionEnabled.orValue(true) ||
              word != 'preview' && pin[1] == '' && !has(spec.workloadRef)) &&
            (word != 'promote' ||
              spec.strategy.blueGreen.?scaleDownDelaySeconds.orValue(1) != 0 &&
              spec.strategy.blueGreen.?scaleDownDelayRevisionLimit.orValue(1) != 0) &&
            (stable
              ? word in ['preview', 'promote'] ||
                word in ['scaledown', 'end', 'now'] && status.?replicas.orValue(0) == updated
              : word == 'preview' && 'BlueGreenPause' in pauses &&
                status.?blueGreen.?activeSelector != status.?currentPodHash &&
                updated == spec.strategy.blueGreen.?previewReplicaCount.orValue(wanted) &&
                status.?blueGreen.?prePromotionAnalysisRunStatus.?status.orValue('Successful') ==
                  'Successful')

          : [spec.strategy.?canary.?steps.orValue([])].all(steps,
            [int(spec.strategy.?canary.?trafficRouting.?maxTrafficWeight.orValue(100))].all(most,
            [notes[?'steppin.dev/stepNames'].orValue('').split(',').map(entry, entry.split('='))
              .filter(entry, entry[0].trim() == pin[0])].all(named,
            [word in ['end', 'now'] ? 'end'
              : !pin[0].matches('^[A-Za-z][A-Za-z0-9_.-]{0,62}$') ? word
              : size(named) == 1 && size(named[0]) == 2 ? named[0][1].trim().lowerAscii()
              : ''].all(value,
            // One letter for each step, so that a position in the string is a step's index.
            // Shares are compared to four decimals, and a half goes to the even one.
            [!value.matches('^[0-9]{1,9}([.][0-9]{1,9})?[[:space:]]*%$') ? ''
              : [value.replace('%', '').trim().split('.') + ['']]
                .map(parts, int(parts[0] + (parts[1] + '0000000000').substring(0, 9)))
                .map(share, (2 * share + 99999 + share / 100000 % 2) / 200000)
                .map(share, steps.map(s, has(s.setWeight) && share ==
                  (2000000 * int(s.setWeight) + most - 1 + 1000000 * int(s.setWeight) / most % 2) /
                    (2 * most) ? 'x' : '-').join(''))[0]].all(hits,
            [value.matches('^[0-9]{1,18}$') ? int(value)
              : hits.contains('x') && hits.indexOf('x') == hits.lastIndexOf('x') ? hits.indexOf('x')
              : -1].all(step,
              step < 0 || step >= size(steps) ? stable && value == 'end' && size(steps) > 0
              : stable ||
                [steps.map(s, has(s.pause) && !has(s.pause.duration) ? 'p' : '-').join('')].all(open,
                [steps.map(s, has(s.setWeight) ? 'w' : '-').join('') + '-'].all(weighted,
                // A parked release is on the step after its pin, which has not started.
                [status.?currentStepIndex.orValue(0) - (status.?pauseConditions.orValue([])
                  .exists(p, p.startTime == '2999-01-01T00:00:00Z') ? 1 : 0)].all(index,
                  index == (open.substring(step).startsWith('-p') ? step + 1 : step) &&
                  ('StepPinned' in pauses ||
                    'CanaryPauseStep' in pauses && open.charAt(index) == 'p') &&
                  [weighted.substring(0, index + 1).lastIndexOf('w')].all(last,
                  [last < 0 ? 0 : steps[last].setWeight].all(weight,
                    routed
                    ? status.?canary.?weights.?verified.orValue(true) &&
                      status.?canary.?weights.?canary.?weight.orValue(0) ==
                        (updated == 0 ? 0 : weight)
                    // The pods are the weight, rounded either way, unless a setting says otherwise.
                    : updated * most > wanted * weight - most &&
                      updated * most < wanted * weight + most ||
                      updated == spec.strategy.canary.?minPodsPerReplicaSet.orValue(-1) ||
                      steps.exists(s, has(s.setCanaryScale))
                  ))
                )))
            ))))))
          )
        ))
        ))))))))))
